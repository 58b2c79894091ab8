"""For each kind of result, its report, its JSON and its files."""
