"""Mending a store: with a damaged blob's very bytes where they can be had, or else from raw."""
