"""The formats of particular makers and networks, a module each."""
