"""Getting labels: `spino select`, pre-filled labels, and `spino import`."""
