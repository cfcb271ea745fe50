"""Whether a person's findings point to one place. It is described, and never a probability."""
