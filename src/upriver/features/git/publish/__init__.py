"""A logger's files and its corrected table in two Git repositories, and edits made there."""
