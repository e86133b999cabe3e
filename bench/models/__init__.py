"""Models: the optimizer and the two plugins."""
