"""Replays a trace of requests over time, under several methods."""
