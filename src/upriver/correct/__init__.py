"""Readings and rules in, values out. One module for each kind of rule."""
