"""Running a model: its folder, the backends, `Segmenter` and `spino segment`."""
