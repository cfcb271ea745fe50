"""Published focus results: their files, reading them back, and the group's table."""
