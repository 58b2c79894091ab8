"""Seeded tiny problems, checked against enumeration. `make fuzz` runs them for as long as it is asked.

Each half is a module here with `check(seed)`, which raises `AssertionError` on a wrong answer.
"""
