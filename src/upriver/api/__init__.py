"""What users can do with a workspace, as plain functions on an `Engine`."""
