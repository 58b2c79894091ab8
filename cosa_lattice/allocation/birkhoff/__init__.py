"""The order of requests, and their heights in Birkhoff's lattice."""
