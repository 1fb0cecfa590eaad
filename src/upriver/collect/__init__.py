"""From the outside to records. One module for each transport; none knows a format."""
