"""The Parquet archive: the changes of every run, in files that are never overwritten."""
