"""A raw BOLD run: echoes, slice timing, motion and the way to the template."""
