"""Writes files whole or not at all. Every file that this package makes goes through `files`."""
