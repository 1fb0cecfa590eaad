"""Summaries of a track's rows, which are worked out once and then kept as a cache."""
