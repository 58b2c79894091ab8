"""The fused plans that are open to a network, with no solver."""
