"""Branch and bound over the designs of a grid."""
