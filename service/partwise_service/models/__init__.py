"""Models and their versions: training, storing, pinning and loading them."""
