"""The NNG publisher: GOSK's broadcast, and catching up on it."""
