"""Turns bytes into readings. Each format has a module, and none knows how its bytes arrived."""
