"""Signal K: discovery, the tree, the stream, history, signing in, and hosted apps."""
