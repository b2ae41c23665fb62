"""`spino import`: from labelling tools' exports to a dataset."""
