"""`spino learn` and its steps, `fit` and `train`."""
