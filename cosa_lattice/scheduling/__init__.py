"""Tiling, unrolling and ordering a layer's loops on a spatial accelerator."""
