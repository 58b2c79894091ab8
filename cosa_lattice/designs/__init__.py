"""Chooses the best design of a grid, with a bound on all of them."""
