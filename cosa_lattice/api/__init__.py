"""What the commands do, as functions. The public names are at the top of the package."""
