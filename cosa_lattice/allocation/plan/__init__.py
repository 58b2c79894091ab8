"""A method's answer as a plan: checked without a solver, with a reason for each refusal."""
