"""Settles each channel's unit, kind and instrument, at each time and as of a commit."""
