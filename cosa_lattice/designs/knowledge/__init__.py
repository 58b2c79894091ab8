"""The solves of a run, and the bounds and mappings that follow from them on any hardware."""
