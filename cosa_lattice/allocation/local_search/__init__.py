"""Guided local search: one more request is forced into a plan, and moves and swaps then make room for it."""
