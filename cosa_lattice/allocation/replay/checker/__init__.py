"""The checker of a log. It shares nothing with the engine or the methods."""
