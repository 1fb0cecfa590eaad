"""Takes data out of a store for good: superseded values by pruning, and raw bytes by erasing."""
