"""One layer on a whole grid as one MILP, in which the sizes of the hardware are variables."""
