"""Finds what each input is, hands it to its reader, and merges the parts into one problem."""
