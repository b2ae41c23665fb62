"""`spino select`: choosing the frames to label."""
