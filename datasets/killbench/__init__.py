"""Line-ups: their design, data files and words."""
