"""What follows from segmented frames: tracks, 3D points and novelty."""
