"""Builds data packages for a long-term archive, with EML metadata, and uploads them to EDI."""
