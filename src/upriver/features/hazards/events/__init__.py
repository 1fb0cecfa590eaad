"""Hazard files in the journal become layers, impacts and events."""
