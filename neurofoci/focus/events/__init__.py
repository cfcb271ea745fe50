"""What happened during a run, from events.tsv or an EEG's markers: discharges, and the task."""
