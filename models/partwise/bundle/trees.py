"""Turns dataclasses into trees of dicts, lists, plain values and arrays, and back.

Building is led by the dataclasses' own annotations, so a tree can build only the types that a model
is made of, each through its own checks. No class's name is stored. A field is stored under its
name or, once it has been renamed, under its `field(metadata={"stored_as": "first_name"})`.
"""

import json
import math
import pkgutil
from abc import ABC
from dataclasses import Field, fields, is_dataclass
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

import numpy as np

from partwise.arrays import Bools, Floats, Ints, Pixels, Points
from partwise.bundle.tags import TAGS

_TAG_OF = {f"partwise.{place}": tag for tag, place in TAGS.items()}
_DTYPE_KINDS: dict[Any, str] = {Floats: "f", Points: "c", Ints: "iu", Pixels: "u", Bools: "b"}


def to_tree(value: Any) -> Any:
    if is_dataclass(value):
        tree = {_key(field): to_tree(_value(value, field)) for field in fields(value)}
        if isinstance(value, ABC):
            tree["$type"] = _TAG_OF[f"{type(value).__module__}:{type(value).__name__}"]
        return tree
    if isinstance(value, tuple | list):
        return [to_tree(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def from_tree(tree: Any, wanted: Any) -> Any:
    """Build a value of the annotation `wanted`."""
    origin, arguments = get_origin(wanted), get_args(wanted)
    if origin in (UnionType, Union):  # only `X | None` is stored
        return None if tree is None else from_tree(tree, arguments[0])
    if isinstance(tree, np.ndarray) and tree.dtype.kind in _DTYPE_KINDS.get(wanted, ""):
        if not np.isfinite(tree).all():
            raise ValueError("an array holds a number that is not finite")
        return tree
    if isinstance(tree, list) and origin is tuple:
        types = arguments[:1] * len(tree) if arguments[-1] is ... else arguments
        return tuple(from_tree(*pair) for pair in zip(tree, types, strict=True))
    if isinstance(tree, dict) and origin is dict:
        json.dumps(tree, allow_nan=False)
        return tree
    if isinstance(tree, dict) and (is_dataclass(wanted) or issubclass(wanted, ABC)):
        return _build(tree, wanted)
    if wanted is float and type(tree) in (int, float) and math.isfinite(tree):
        return float(tree)
    if (wanted in (str, int, bool) and type(tree) is wanted) or (
        origin is Literal and tree in arguments
    ):
        return tree
    raise ValueError(f"{tree!r:.40} is not of type {getattr(wanted, '__name__', wanted)}")


def _build(tree: dict[str, Any], wanted: Any) -> Any:
    cls = wanted
    if issubclass(wanted, ABC):
        cls = pkgutil.resolve_name(f"partwise.{TAGS[tree['$type']]}")
        if not issubclass(cls, wanted):
            raise ValueError(f"{tree['$type']} is no {wanted.__name__}")
    known = {_key(field): field for field in fields(cls)}
    if unknown := tree.keys() - known.keys() - {"$type"}:
        raise ValueError(f"{cls.__name__} has no field {min(unknown)}")
    return cls(**{f.name: from_tree(tree[key], f.type) for key, f in known.items() if key in tree})


def _key(field: Field[Any]) -> str:
    return field.metadata.get("stored_as", field.name)


def _value(owner: Any, field: Field[Any]) -> Any:
    value = getattr(owner, field.name)
    return float(value) if field.type is float else value  # so that 1 and 1.0 are stored alike
