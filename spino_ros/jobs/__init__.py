"""The steps that run without torch."""
