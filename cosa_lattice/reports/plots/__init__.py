"""One plot a file. Each is a function of a result and an `ax`. matplotlib is imported when one is drawn."""
