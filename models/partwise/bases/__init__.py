"""Bases turn an image into feature maps."""
