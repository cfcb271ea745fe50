"""What healthy people are like at each place, and how far they stray at their worst."""
