"""The network that is fine-tuned: ResNet-18 (He et al., 2016) to stride 16, and a feature pyramid.

Its layout is written once, over a few operations. PyTorch supplies them in training, and the
runtime's graph in detection.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, TypeVar

import numpy as np

from partwise.arrays import Floats, Pixels
from partwise.bases.backbone import Layer, add_image_input
from partwise.graph import Graph, Session

STRIDE = 4  # of the maps
_T = TypeVar("_T")


class Operations(Protocol[_T]):
    """On (N, C, h, w) maps. A convolution includes its normalisation, and goes by timm's name."""

    def conv(self, x: _T, name: str, stride: int = 1) -> _T: ...
    def relu(self, x: _T) -> _T: ...
    def add(self, x: _T, y: _T) -> _T: ...
    def pool(self, x: _T) -> _T: ...
    def enlarge(self, x: _T) -> _T: ...


def forward(on: Operations[_T], x: _T) -> tuple[_T, _T]:
    """Images to a map of logits for each landmark, and a coarse one for the object as a whole."""
    x, levels = on.pool(on.relu(on.conv(x, "conv1", 2))), []
    for level in 1, 2, 3:
        for block in f"layer{level}.0", f"layer{level}.1":
            stride = 2 if level > 1 and block.endswith("0") else 1
            y = on.conv(on.relu(on.conv(x, f"{block}.conv1", stride)), f"{block}.conv2")
            x = on.relu(on.add(y, on.conv(x, f"{block}.downsample.0", 2) if stride > 1 else x))
        levels.append(x)
    y = on.relu(on.conv(x, "lateral3"))
    whole = on.conv(y, "whole")
    for level in 2, 1:
        y = on.add(on.enlarge(y), on.conv(levels[level - 1], f"lateral{level}"))
        y = on.relu(on.conv(y, f"mix{level}"))
    return on.conv(y, "landmarks"), whole


@dataclass(frozen=True, eq=False)
class Network:
    """A fine-tuned network, as arrays."""

    layers: tuple[Layer, ...]

    @cached_property
    def landmarks(self) -> int:
        """How many maps it gives. Raises `ValueError` if its layers don't fit together."""
        try:
            return self(np.zeros((1, 32, 32, 3), np.uint8))[0].shape[1]
        except Exception as error:  # the runtime's errors share no narrower base
            raise ValueError("the network's layers don't fit together") from error

    def __call__(self, crops: Pixels) -> tuple[Floats, Floats]:
        """(N, L, h, w) logits of the landmarks' places, and (N,) of there being an object."""
        maps, whole = self._session(crops)
        return maps, whole.mean(axis=(1, 2, 3))

    @cached_property
    def _session(self) -> Session:
        graph = Graph()
        operations = _GraphOperations(graph, {layer.name: layer for layer in self.layers})
        return graph.compile(*forward(operations, add_image_input(graph)))


@dataclass(frozen=True)
class _GraphOperations:
    graph: Graph
    layers: dict[str, Layer]

    def conv(self, x: str, name: str, stride: int = 1) -> str:
        layer = self.layers[name]
        return self.graph.conv(x, layer.weights, layer.bias, strides=[stride] * 2)

    def relu(self, x: str) -> str:
        return self.graph.node("Relu", x)

    def add(self, x: str, y: str) -> str:
        return self.graph.node("Add", x, y)

    def pool(self, x: str) -> str:
        return self.graph.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)

    def enlarge(self, x: str) -> str:
        return self.graph.node("Resize", x, "", [1.0, 1.0, 2.0, 2.0], mode="nearest")
