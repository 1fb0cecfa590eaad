"""Limits that are needed before the analysis and its libraries load."""

LARGEST_INPUT = 256 * 2**20  # a hazard file, unpacked
