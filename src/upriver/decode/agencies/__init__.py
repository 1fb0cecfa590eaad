"""Formats in which national agencies hand out their records."""
