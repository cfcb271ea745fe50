"""A table of people and their images in, one checked matrix out. It needs no outcome."""
