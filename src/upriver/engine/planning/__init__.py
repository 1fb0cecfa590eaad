"""Finds the rules in force, and turns them into each track's plan."""
