"""Earthquakes, floods and ash falls: their setup, files and events."""
