"""The routes and pages of hazard events."""
