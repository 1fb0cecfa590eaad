"""Decodes what vessels send into Signal K paths in SI units."""
