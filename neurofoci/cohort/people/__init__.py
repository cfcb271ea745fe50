"""Who takes part, and their covariates as the table gives them."""
