"""Adapters to the places where neurofoci runs: Boutiques and brainlife."""
