"""Fusion: which layers share loops, and which tensors stay on chip. docs/fusion.md has the rules."""
