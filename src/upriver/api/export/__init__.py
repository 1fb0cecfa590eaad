"""Answers as files that explain themselves."""
