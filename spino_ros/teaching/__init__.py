"""`spino teach`: new classes from a few masks, and the episodes that prepare for it."""
