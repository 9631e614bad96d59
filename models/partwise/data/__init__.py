"""Photos and their labels: reading, checking and writing them."""

from partwise.data.dataset import Dataset, Label, ObjectClass, Photo, Split, Visibility

__all__ = ["Dataset", "Label", "ObjectClass", "Photo", "Split", "Visibility"]
