"""Model folders, and the backends that run them."""
