"""From an image to one value for each place. Controls and patients go the same way."""
