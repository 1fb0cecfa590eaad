"""Weather stations: their uploads and databases, and winddb's files."""
