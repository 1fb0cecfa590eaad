"""The HTTP server: a thin layer over the service and the Python API."""
