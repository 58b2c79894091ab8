"""Results as JSON, and as the files of an output folder. docs/results.md lists the keys."""
