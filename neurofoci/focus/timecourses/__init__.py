"""Spectra, haemodynamic responses and events of time courses, which every step uses."""
