"""Where the images go with the outcome: the stable mask."""
