"""Hugging Face's `config.json`: a transformer as its layers and their graph."""
