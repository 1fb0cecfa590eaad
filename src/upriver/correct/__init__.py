"""Turns readings and rules into values. There is one module for each kind of rule."""
