"""Vessels: NMEA, AIS, Modbus and CAN in, and Signal K and GOSK's messages out."""
