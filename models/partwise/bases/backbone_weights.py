"""Fetches the pretrained networks' weights: once, at pinned revisions, and checked."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

import safetensors.numpy

from partwise.arrays import Floats
from partwise.errors import BackboneError

_FILE_NAME = "model.safetensors"


@dataclass(frozen=True)
class Weights:
    """One file on the Hugging Face hub."""

    repository: str
    revision: str
    sha256: str
    size: int  # in bytes

    def path(self) -> Path:
        """The file: by PARTWISE_BACKBONE_PATH, or in the hub's cache, filled on first use.

        The variable names a folder of weights, or any one file of such a folder.
        """
        if given := os.environ.get("PARTWISE_BACKBONE_PATH"):
            folder = Path(given).parent if Path(given).is_file() else Path(given)
            for path in [Path(given), *sorted(folder.glob("*.safetensors"))]:
                if path.is_file() and path.stat().st_size == self.size:
                    return path
            raise self._error(f"is not at PARTWISE_BACKBONE_PATH ({given}), or not whole")
        from huggingface_hub import hf_hub_download  # slow to import, and detection never needs it

        try:
            return Path(hf_hub_download(self.repository, _FILE_NAME, revision=self.revision))
        except Exception as error:  # the hub, its HTTP client and the disk each have their own
            raise self._error(f"could not be downloaded ({type(error).__name__})") from error

    def read(self) -> dict[str, Floats]:
        """The network's tensors, by timm's names."""
        path = self.path()
        try:
            content = path.read_bytes()
        except OSError as error:
            raise self._error(f"at {path} can't be read ({error.strerror})") from error
        if hashlib.sha256(content).hexdigest() != self.sha256:
            raise self._error(f"at {path} has the wrong checksum")
        return safetensors.numpy.load(content)

    def _error(self, what: str) -> BackboneError:
        address = f"https://huggingface.co/{self.repository}/resolve/{self.revision}/{_FILE_NAME}"
        return BackboneError(
            f"The backbone {self.repository} {what}. Download {address} on any machine and set "
            "PARTWISE_BACKBONE_PATH to the file or its folder, or train with basis 'auto', which "
            "needs no download."
        )


MOBILENET = Weights(
    "timm/mobilenetv3_large_100.ra_in1k",
    "96f46a1c52932f27492dff66c72378eb99b443a7",
    "f425af34cc1cead2b5d6211f789a1f30b94835dc32f9c0fcc5a916e4fd2dde85",
    22058321,
)
DINO = Weights(
    "timm/vit_small_patch14_reg4_dinov2.lvd142m",
    "c04b5193082a8d5b0c4856c7937384a48136c5de",
    "dca70548ecd7b03ffba6172c4db403014511b5ee6073f9fca72ba9e6e602a25d",
    88245200,
)
RESNET = Weights(
    "timm/resnet18.a1_in1k",
    "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    46807446,
)
