"""A dynamic program over a layer's mappings, which builds the loop nest from the MACs outward."""
