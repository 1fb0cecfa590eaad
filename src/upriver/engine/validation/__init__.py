"""Refuses or warns of rules that are wrong together, or wrong for the data."""
