"""Collects from Git, and publishes to it in files where edits by hand survive."""
