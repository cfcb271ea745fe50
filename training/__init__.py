"""Rebuilds the models that ship with neurofoci. It is not part of the wheel."""
