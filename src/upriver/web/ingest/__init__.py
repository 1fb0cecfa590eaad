"""Live data that is pushed over HTTP. A module for each protocol."""
