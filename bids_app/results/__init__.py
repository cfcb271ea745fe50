"""Published results, read back from the output folder, and all that is made from them alone."""
