"""The true-cost model: a MILP that bounds the cost model's energy and cycles from below."""
