"""Results as plots, each a function of a result and an `ax`. matplotlib is imported when one is drawn."""
