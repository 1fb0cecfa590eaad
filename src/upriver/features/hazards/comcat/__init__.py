"""Follows ComCat, the earthquake catalog of the USGS, for its ShakeMaps."""
