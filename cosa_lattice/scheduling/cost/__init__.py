"""What a mapping costs and whether it is legal, worked out without a solver."""
