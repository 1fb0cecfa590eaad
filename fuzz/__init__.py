"""Coverage-guided fuzzing of Upriver's own parsers. `make fuzz` runs it."""
