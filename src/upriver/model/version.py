"""The version of Upriver."""

__version__ = "0.2.0"
