"""Publishes a logger's files and its corrected table to Git, and takes back edits made there."""
