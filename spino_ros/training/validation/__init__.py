"""Cross-validation on the labelled frames, and the settings that it chooses."""
