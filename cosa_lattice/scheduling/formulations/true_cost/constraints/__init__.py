"""The constraint families that restate the cost model in logarithms."""
