"""The searches that find one layer's mapping and prove its bound."""
