"""The live service's small commits, and the watch on the clock that dates them."""
