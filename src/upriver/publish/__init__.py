"""Sends values to other systems. Each destination has a folder."""
