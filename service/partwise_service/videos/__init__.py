"""Jobs that follow objects through a video, and frames of videos as photos to label."""
