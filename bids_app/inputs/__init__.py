"""What a dataset holds: its people and their scans."""
