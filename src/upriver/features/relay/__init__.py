"""The vessel's end of the relay to shore."""
