"""Fetches the backbone's weights: once, at a pinned revision, and checked."""

import hashlib
import os
from pathlib import Path

import safetensors.numpy

from partwise.arrays import Floats
from partwise.errors import BackboneError

REPOSITORY = "timm/mobilenetv3_large_100.ra_in1k"
REVISION = "96f46a1c52932f27492dff66c72378eb99b443a7"
FILE_NAME = "model.safetensors"
SHA256 = "f425af34cc1cead2b5d6211f789a1f30b94835dc32f9c0fcc5a916e4fd2dde85"

_WAYS_OUT = (
    f"Download https://huggingface.co/{REPOSITORY}/resolve/{REVISION}/{FILE_NAME} on any machine "
    "and set PARTWISE_BACKBONE_PATH to that file, or train with basis 'auto', which needs no "
    "download."
)


def backbone_path() -> Path:
    """The weights' file: PARTWISE_BACKBONE_PATH, or the hub's cache, filled on first use."""
    if given := os.environ.get("PARTWISE_BACKBONE_PATH"):
        return Path(given) / FILE_NAME if Path(given).is_dir() else Path(given)
    from huggingface_hub import hf_hub_download  # slow to import, and detection never needs it

    try:
        return Path(hf_hub_download(REPOSITORY, FILE_NAME, revision=REVISION))
    except Exception as error:  # the hub, its HTTP client and the disk each have their own
        raise BackboneError(
            f"The backbone could not be downloaded ({type(error).__name__}). {_WAYS_OUT}"
        ) from error


def read_weights() -> dict[str, Floats]:
    """The network's tensors, by timm's names."""
    path = backbone_path()
    try:
        content = path.read_bytes()
    except OSError as error:
        raise BackboneError(
            f"The backbone at {path} can't be read ({error.strerror}). {_WAYS_OUT}"
        ) from error
    if hashlib.sha256(content).hexdigest() != SHA256:
        raise BackboneError(f"The backbone at {path} has the wrong checksum. {_WAYS_OUT}")
    return safetensors.numpy.load(content)
