"""How well the predictor does, and the tables of effects."""
