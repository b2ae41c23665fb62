"""Files, processes, hardware, progress and ranks: nothing here knows of images."""
