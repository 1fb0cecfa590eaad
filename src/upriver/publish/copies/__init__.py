"""What publishers share that keep a copy of the values equal to the workspace's."""
