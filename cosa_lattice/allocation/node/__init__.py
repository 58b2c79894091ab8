"""One node: its devices and links, the terms that ask for them, and what fits."""
