"""The `categoriser` kind: names a whole photo."""

from typing import TYPE_CHECKING

from partwise.lazy import lazy_exports
from partwise.recognisers.categoriser.recogniser import Categoriser

if TYPE_CHECKING:
    from partwise.recognisers.categoriser.training import train

__all__ = ["Categoriser", "train"]

# Training needs scikit-learn, which a process that only classifies need not load.
__getattr__ = lazy_exports(__name__, {"train": "training"})
