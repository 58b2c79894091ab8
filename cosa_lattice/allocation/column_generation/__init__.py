"""Column generation for the configuration model, where configurations are too many to list."""
