"""From template-space images to rows of the matrix."""
