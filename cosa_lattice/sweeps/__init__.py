"""Schedules one network on many designs, and keeps every solve."""
