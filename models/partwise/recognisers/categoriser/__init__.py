"""The `categoriser` kind: names a whole photo."""

from typing import TYPE_CHECKING, Any

from partwise.recognisers.categoriser.recogniser import Categoriser

if TYPE_CHECKING:
    from partwise.recognisers.categoriser.training import train

__all__ = ["Categoriser", "train"]


def __getattr__(name: str) -> Any:
    # Training needs scikit-learn, which a process that only classifies need not load.
    if name != "train":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from partwise.recognisers.categoriser.training import train

    return train
