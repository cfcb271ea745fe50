"""Jobs and their runner, Nipype's plugins, publishing, the terminal and exit codes."""
