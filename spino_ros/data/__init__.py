"""Frames and labels as they are stored: sources, image encodings and datasets."""
