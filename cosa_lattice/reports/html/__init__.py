"""One self-contained page for a result, and the same pictures for notebooks."""
