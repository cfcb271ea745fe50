"""Susceptibility distortion, from each kind of BIDS field map."""
