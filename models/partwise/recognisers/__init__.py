"""The kinds of recogniser: one package each, with a Recogniser and a `train` function.

A kind is imported only when it is used, since some need scikit-learn or Numba.
"""

from importlib import import_module
from types import ModuleType
from typing import get_args

from partwise.options import Kind


def import_kind(kind: str) -> ModuleType:
    if kind not in get_args(Kind):
        raise ValueError(f"there is no kind {kind!r}")
    return import_module(f"{__name__}.{kind}")
