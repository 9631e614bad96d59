"""Stores a tree of dataclasses as one safetensors file: arrays, and a JSON manifest.

A bundle holds no pickle and no graph. Reading is led by the dataclasses' own annotations, so a
file can build only the types that a model is made of, each through its own checks.
"""

import json
import math
from abc import ABC
from collections.abc import Callable
from dataclasses import Field, fields, is_dataclass
from types import UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

import numpy as np
import safetensors.numpy

from partwise.errors import BundleError

FORMAT_VERSION = 1
_MANIFEST_KEY = "partwise"
_HEADER_START = 8  # safetensors begins with its header's length, in eight bytes

T = TypeVar("T")


def pack(root: object) -> bytes:
    """The bundle of a dataclass. Equal trees give equal bytes."""
    arrays: dict[str, Any] = {}
    manifest = {"format_version": FORMAT_VERSION, "model": _encode(root, "model", arrays)}
    return safetensors.numpy.save(arrays, {_MANIFEST_KEY: json.dumps(manifest, allow_nan=False)})


def array_bytes(root: object) -> int:
    """The size of all arrays in a tree of dataclasses."""
    arrays: dict[str, Any] = {}
    _encode(root, "model", arrays)
    return sum(array.nbytes for array in arrays.values())


def unpack(content: bytes, root: type[T], prepare: Callable[[Any], object]) -> T:
    """Build a `root` from a bundle. `prepare` sees the manifest first, to import what it needs."""
    try:
        arrays = safetensors.numpy.load(content)
        header_end = _HEADER_START + int.from_bytes(content[:_HEADER_START], "little")
        header = json.loads(content[_HEADER_START:header_end])
        manifest = json.loads(header["__metadata__"][_MANIFEST_KEY])
        version = manifest["format_version"]
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise BundleError(
            "This is not a whole partwise bundle. Give the .safetensors file that `model.save` or "
            "the service's download wrote."
        ) from error
    if version != FORMAT_VERSION:
        raise BundleError(
            f"The bundle has format version {version!r}, and this release reads version "
            f"{FORMAT_VERSION}. Upgrade partwise."
        )
    try:
        prepare(manifest["model"])
        return _decode(manifest["model"], root, arrays)
    except (ValueError, LookupError, TypeError, ArithmeticError, RecursionError) as error:
        raise damaged(error) from error


def damaged(cause: Exception) -> BundleError:
    return BundleError(f"The bundle is damaged ({str(cause)[:200]}). Save or download it again.")


def _encode(value: Any, path: str, arrays: dict[str, Any]) -> Any:
    if isinstance(value, np.ndarray):
        arrays[path] = np.require(value, requirements="C")
        return path
    if is_dataclass(value):
        encoded = {
            f.name: _encode(_field(value, f), f"{path}.{f.name}", arrays) for f in fields(value)
        }
        return {"$type": type(value).__name__, **encoded}
    if isinstance(value, tuple | list):
        return [_encode(item, f"{path}.{index}", arrays) for index, item in enumerate(value)]
    return value.item() if isinstance(value, np.generic) else value


def _field(owner: Any, field: Field[Any]) -> Any:
    value = getattr(owner, field.name)
    return float(value) if field.type is float else value  # so that 1 and 1.0 are stored alike


def _decode(value: Any, wanted: Any, arrays: dict[str, Any]) -> Any:
    origin, arguments = get_origin(wanted), get_args(wanted)
    if origin in (UnionType, Union):  # only `X | None` is stored
        return None if value is None else _decode(value, arguments[0], arrays)
    if origin is np.ndarray:
        array = arrays.pop(value)  # used once, so a small file can't stand for a huge model
        [number] = get_args(arguments[1])
        if not np.issubdtype(array.dtype, get_origin(number) or number):
            raise ValueError(f"{value} holds {array.dtype}")
        if not np.isfinite(array).all():
            raise ValueError(f"{value} holds a number that is not finite")
        return array
    if origin is tuple and isinstance(value, list):
        kinds = arguments[:1] * len(value) if arguments[-1] is ... else arguments
        return tuple(_decode(item, kind, arrays) for item, kind in zip(value, kinds, strict=True))
    if isinstance(value, dict) and origin is dict:
        json.dumps(value, allow_nan=False)
        return value
    if isinstance(value, dict) and (is_dataclass(wanted) or issubclass(wanted, ABC)):
        kind = _family(wanted)[value["$type"]]
        types = {field.name: field.type for field in fields(kind)}
        return kind(**{k: _decode(v, types[k], arrays) for k, v in value.items() if k != "$type"})
    if wanted is float and type(value) in (int, float) and math.isfinite(value):
        return float(value)
    if (wanted in (str, int, bool) and type(value) is wanted) or (
        origin is Literal and value in arguments
    ):
        return value
    raise ValueError(f"{value!r:.40} is not of type {getattr(wanted, '__name__', wanted)}")


def _family(base: Any) -> dict[str, Any]:
    """A class and all of its subclasses, by name."""
    family = {base.__name__: base}
    for subclass in base.__subclasses__():
        family |= _family(subclass)
    return family
