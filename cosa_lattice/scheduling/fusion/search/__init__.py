"""The search for the best fused plan, and the bounds that prove it."""
