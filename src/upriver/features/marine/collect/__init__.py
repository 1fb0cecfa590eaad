"""Collectors for Modbus and CAN."""
