"""What vessels send, as Signal K paths in SI units."""
