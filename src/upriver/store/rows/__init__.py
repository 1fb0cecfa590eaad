"""Readings and values with their history: in the tail, and in chunks of Parquet."""
