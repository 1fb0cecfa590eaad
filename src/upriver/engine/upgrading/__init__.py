"""Takes an older release's workspace to this one's format."""
