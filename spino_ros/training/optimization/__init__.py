"""The training loop, and the views, batches and optimiser that it runs on."""
