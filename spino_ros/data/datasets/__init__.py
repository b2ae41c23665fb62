"""The COCO panoptic folder, for truth, pseudo-labels and predictions alike."""
