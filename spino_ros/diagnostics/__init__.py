"""`spino doctor` and `spino benchmark`."""
