"""The version of Upriver."""

__version__ = "0.1.0"
