"""The allocation problem as PuLP models: the configuration model and the pool model."""
