"""One layer's model in a user's hands: what may be changed in it, and how it is then solved."""
