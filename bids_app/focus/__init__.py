"""The focus analysis: its workflow, its files, its report and the tools that revise it."""
