"""What leaves this machine: objects in a bucket, and excerpts for a cluster."""
