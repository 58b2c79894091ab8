"""Reservations from one batch to the next, so that no request which can fit waits for ever."""
