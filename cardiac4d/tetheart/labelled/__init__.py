"""A user's labels in place of the network's outlines."""
