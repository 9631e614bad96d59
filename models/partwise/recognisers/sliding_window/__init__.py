"""A support vector machine on every window of a pyramid (Papageorgiou, Oren and Poggio, 1998)."""

from typing import TYPE_CHECKING

from partwise.lazy import lazy_exports
from partwise.recognisers.sliding_window.recogniser import SlidingWindow

if TYPE_CHECKING:
    from partwise.recognisers.sliding_window.training import train

__all__ = ["SlidingWindow", "train"]

__getattr__ = lazy_exports(__name__, {"train": "training"})
