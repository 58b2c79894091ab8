"""Which devices each request of a batch gets: its data, its order, and the methods that decide."""
