"""How each image was made, by its name and sidecars."""
