"""The output of sacct, which lists past jobs, as requests with times."""
