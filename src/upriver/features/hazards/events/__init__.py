"""Turns the hazard files in the journal into layers, impacts and events."""
