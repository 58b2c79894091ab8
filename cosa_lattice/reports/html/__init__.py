"""Results as HTML: one self-contained page, and the same tables and plots for notebooks."""
