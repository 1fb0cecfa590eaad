"""Statistics over periods of time."""
