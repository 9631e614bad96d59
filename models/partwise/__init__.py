"""Discriminant parts-based recognition: learn a thing from about 20 photos, then find it.

>>> model = partwise.train(partwise.load_dataset("mugs.zip"))
>>> model.detect("desk.jpg").objects
"""

from typing import TYPE_CHECKING

from partwise.lazy import lazy_exports

if TYPE_CHECKING:
    from partwise.data import Dataset, load_dataset
    from partwise.errors import PartwiseError
    from partwise.model import Model, load_model
    from partwise.options import TrainOptions
    from partwise.training import train

__all__ = [
    "Dataset",
    "Model",
    "PartwiseError",
    "TrainOptions",
    "load_dataset",
    "load_model",
    "train",
]

# Imported on first use, so that the command line starts without NumPy.
_HOMES = {
    "Dataset": "data",
    "Model": "model",
    "PartwiseError": "errors",
    "TrainOptions": "options",
    "load_dataset": "data",
    "load_model": "model",
    "train": "training",
}

__getattr__ = lazy_exports(__name__, _HOMES)
