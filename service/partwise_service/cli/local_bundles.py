"""Tells bundles from other files, and opens them."""

from pathlib import Path

from partwise.errors import BundleError
from partwise.model import Model, load_model


def is_bundle(path: Path) -> bool:
    """A safetensors file starts with its header's length, in 8 bytes, then that header's JSON."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(10)[4:] == b'\0\0\0\0{"'


def open_bundle(path: Path) -> Model:
    """Photos or labels in the bundle's place are most often arguments in the wrong order."""
    if path.is_dir() or (path.is_file() and not is_bundle(path)):
        raise BundleError(
            f"'{path}' is not a bundle. The first argument is the file that `partwise train` wrote."
        )
    return load_model(path)
