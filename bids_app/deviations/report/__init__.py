"""The parts of the reports that show deviations."""
