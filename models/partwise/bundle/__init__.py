"""Stores a tree of dataclasses as one safetensors file: arrays, and a JSON manifest.

The manifest holds the format's version, a checksum and the tree, in which each array is replaced
by its path, which is also its name in the file. A bundle holds no pickle and no graph.
"""

import hashlib
import json
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import safetensors.numpy

from partwise.bundle import version1
from partwise.bundle.trees import from_tree, to_tree
from partwise.errors import BundleError

FORMAT_VERSION = 2
_MANIFEST_KEY = "partwise"
_HEADER_START = 8  # safetensors begins with its header's length, in eight bytes
_BLANK_CHECKSUM = "0" * 64
_BAD_CONTENT = ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError

T = TypeVar("T")


def pack(root: object) -> bytes:
    """The bundle of a dataclass. Equal trees give equal bytes."""
    return write_tree(to_tree(root))


def unpack(content: bytes, root: type[T]) -> T:
    """Build a `root` from a bundle of any format version. Raises `BundleError`."""
    try:
        return from_tree(read_tree(content), root)
    except _BAD_CONTENT as error:
        raise damaged(error) from error


def array_bytes(root: object) -> int:
    """The size of all arrays in a tree of dataclasses."""
    return sum(array.nbytes for array in _split(to_tree(root))[1].values())


def damaged(cause: object) -> BundleError:
    return BundleError(f"The bundle is damaged ({str(cause)[:200]}). Save or download it again.")


def write_tree(tree: Any) -> bytes:
    """The file of a tree of dicts, lists, plain values and arrays."""
    model, arrays = _split(tree)
    manifest = {"format_version": FORMAT_VERSION, "sha256": _BLANK_CHECKSUM, "model": model}
    content = safetensors.numpy.save(arrays, {_MANIFEST_KEY: json.dumps(manifest, allow_nan=False)})
    checksum = _checksum(content, _BLANK_CHECKSUM)
    return content.replace(_BLANK_CHECKSUM.encode(), checksum.encode(), 1)


def read_tree(content: bytes) -> Any:
    """A file's tree, with its arrays in place, in the current format version."""
    try:
        arrays = safetensors.numpy.load(content)
        header_end = _HEADER_START + int.from_bytes(content[:_HEADER_START], "little")
        header = json.loads(content[_HEADER_START:header_end])
        manifest = json.loads(header["__metadata__"][_MANIFEST_KEY])
        version = manifest["format_version"]
    except (safetensors.SafetensorError, *_BAD_CONTENT) as error:
        raise BundleError(
            "This is not a whole partwise bundle. Give the .safetensors file that `model.save` or "
            "the service's download wrote."
        ) from error
    if version not in range(1, FORMAT_VERSION + 1):
        raise BundleError(
            f"The bundle has format version {version!r}, and this release reads versions up to "
            f"{FORMAT_VERSION}. Upgrade partwise."
        )
    checked = version > 1 or "sha256" in manifest
    if checked and manifest["sha256"] != _checksum(content, manifest["sha256"]):
        raise damaged("its checksum is wrong")
    # Each array is taken once, so a small file can't stand for a huge model.
    tree = _map_leaves(manifest["model"], lambda leaf, path: arrays.pop(path, leaf))
    return version1.convert(tree) if version == 1 else tree


def _checksum(content: bytes, digits: str) -> str:
    """The SHA-256 of the whole file except the `digits` that hold the checksum itself."""
    start = content.index(digits.encode())
    digest = hashlib.sha256(content[:start])
    digest.update(memoryview(content)[start + len(digits) :])
    return digest.hexdigest()


def _split(tree: Any) -> tuple[Any, dict[str, Any]]:
    """The tree with paths in place of its arrays, and the arrays by path."""
    arrays = {}

    def take(leaf: Any, path: str) -> Any:
        if not isinstance(leaf, np.ndarray):
            return leaf
        arrays[path] = np.require(leaf, requirements="C")
        return path

    return _map_leaves(tree, take), arrays


def _map_leaves(tree: Any, change: Callable[[Any, str], Any], path: str = "model") -> Any:
    if isinstance(tree, dict):
        return {key: _map_leaves(item, change, f"{path}.{key}") for key, item in tree.items()}
    if isinstance(tree, list):
        return [_map_leaves(item, change, f"{path}.{n}") for n, item in enumerate(tree)]
    return change(tree, path)
