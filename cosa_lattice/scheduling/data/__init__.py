"""What a scheduling problem is made of: an accelerator, layers, constraints, mappings and options."""
