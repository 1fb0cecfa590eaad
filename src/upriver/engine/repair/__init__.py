"""Repairs a store: with a damaged blob's own bytes where they can be had, or else from raw."""
