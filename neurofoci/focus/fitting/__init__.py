"""Fitting a focus model to labelled components, and scoring it against the truth."""
