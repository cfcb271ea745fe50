"""A raw PET scan: the times of its frames, and their mean on the template."""
