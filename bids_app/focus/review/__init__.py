"""A reader's verdicts on components: reading, keeping and exporting them."""
