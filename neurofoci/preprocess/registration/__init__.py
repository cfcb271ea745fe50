"""What every kind of scan needs: transforms, alignment, and the check of its result."""
