"""Timeloop's files, in and out. docs/timeloop.md says what is read and what is refused."""
