"""The true-cost model's variables, and the linear expressions that its rows are written in."""
