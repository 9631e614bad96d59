"""Trees whose patches vote for the centres of objects (Gall and Lempitsky, 2009)."""

from typing import TYPE_CHECKING

from partwise.lazy import lazy_exports
from partwise.recognisers.hough_forest.recogniser import HoughForest

if TYPE_CHECKING:
    from partwise.recognisers.hough_forest.training import train

__all__ = ["HoughForest", "train"]

__getattr__ = lazy_exports(__name__, {"train": "training"})
