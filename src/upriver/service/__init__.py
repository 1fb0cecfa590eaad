"""`upriver serve`: supervises collectors, the tick that stores and processes, and publishers."""
