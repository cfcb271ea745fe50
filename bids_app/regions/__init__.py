"""The regions analysis: who takes part, its workflow, its files, its report and `predict`."""
