"""The variables and constraint families that CoSA's model and the true-cost model share."""
