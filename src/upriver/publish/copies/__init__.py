"""Shared code for publishers that keep a copy of the workspace's values up to date."""
