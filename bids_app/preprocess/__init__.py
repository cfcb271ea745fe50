"""Raw scans to the template: the jobs, their files and their part of the report."""
