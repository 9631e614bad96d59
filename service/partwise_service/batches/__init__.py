"""Jobs that run a model over many photos."""
