"""Finds what needs fixing in a device's values, with pure functions on NumPy arrays."""
