"""The methods of a replay: which waiting jobs start at each decision, and where."""
