"""The types that all packages share, and how to resize and draw them."""
