"""Layers, nodes and requests as CSV, the way spreadsheets save it."""
