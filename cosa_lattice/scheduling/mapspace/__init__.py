"""The mapspace: the mappings open to one layer on one accelerator."""
