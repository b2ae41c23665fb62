"""Random changes to labelled frames, for training and teaching."""
