"""The predictor: learning it, saving it, and scoring new people."""
