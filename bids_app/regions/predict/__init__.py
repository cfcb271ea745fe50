"""Scoring the people of a BIDS dataset with a saved model."""
