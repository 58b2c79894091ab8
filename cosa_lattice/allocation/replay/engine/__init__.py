"""The cluster and the waiting jobs while a replay runs, kept from one event to the next."""
