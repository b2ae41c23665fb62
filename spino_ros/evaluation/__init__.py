"""Scores: the metrics, `spino evaluate`, and the report of `spino learn`."""
