"""Reads what people changed in the processed files, and turns it into rules."""
