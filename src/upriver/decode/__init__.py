"""Bytes in, readings out. One module for each format; none knows how its bytes arrived."""
