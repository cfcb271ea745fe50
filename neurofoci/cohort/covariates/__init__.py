"""Covariates as columns of numbers, and their removal."""
