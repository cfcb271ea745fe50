"""The tools that train a site's own models on published results."""
