"""deviations in a BIDS dataset: who is assessed against which norms, the jobs, files and pages."""
