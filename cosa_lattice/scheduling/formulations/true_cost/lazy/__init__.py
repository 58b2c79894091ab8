"""The rows that a search adds to the true-cost model, to make it exact where it matters."""
