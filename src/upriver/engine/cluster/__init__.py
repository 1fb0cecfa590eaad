"""A run on other machines: its work is divided into units, and their results make one commit."""
