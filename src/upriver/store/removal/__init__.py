"""What pruning, erasing and damage have taken away, and what must be kept."""
