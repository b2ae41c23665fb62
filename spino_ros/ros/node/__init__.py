"""The perception node: its lifecycle, cameras, worker, parameters and health."""
