"""The kit that pages are made of: viewer, figures, templates and wording."""
