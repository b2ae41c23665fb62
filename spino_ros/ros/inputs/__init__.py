"""What the node listens to: images, depth and TF."""
