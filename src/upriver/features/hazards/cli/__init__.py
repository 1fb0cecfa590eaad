"""The `upriver hazard` commands."""
