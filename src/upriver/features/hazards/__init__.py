"""Earthquakes, floods and volcanic ash: from feeds' files to layers, impact and InaSAFE."""
