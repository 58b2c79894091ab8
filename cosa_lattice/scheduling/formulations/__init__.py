"""The scheduling problem as PuLP models. Every size is carried as its natural logarithm."""
