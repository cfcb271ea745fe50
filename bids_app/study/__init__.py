"""From BIDS tables and sidecars to the sample that the cohort takes. No statistics."""
