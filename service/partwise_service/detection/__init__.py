"""Running a model on one photo, while the client waits."""
