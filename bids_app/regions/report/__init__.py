"""Published regions results as pages, figures and text."""
