"""Turns streams into stored readings, and tells what became of each."""
