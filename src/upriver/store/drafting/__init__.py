"""Private copies of the store, on which a change is computed without the write lock."""
