"""What needs attention, in the data and in a running service."""
