"""One person against the norms: the verdict, the findings, and every reason for doubt."""
