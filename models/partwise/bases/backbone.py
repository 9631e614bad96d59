"""The default basis: a frozen ImageNet MobileNetV3-large (Howard et al., 2019)."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from onnx import TensorProto

from partwise.arrays import Floats, Pixels, check_shapes
from partwise.bases.backbone_weights import MOBILENET
from partwise.bases.base import Basis, Tap
from partwise.graph import Graph, Session

IMAGENET_MEAN = 255 * np.array([0.485, 0.456, 0.406]).reshape(1, 3, 1, 1)
IMAGENET_SPREAD = 255 * np.array([0.229, 0.224, 0.225]).reshape(1, 3, 1, 1)
_NORM_EPSILON = 1e-5
# For each of timm's stages: its blocks, the stride of the first, and the activation.
_STAGES = (
    (1, 1, "Relu"),
    (2, 2, "Relu"),
    (3, 2, "Relu"),
    (4, 2, "HardSwish"),
    (2, 1, "HardSwish"),
    (3, 2, "HardSwish"),
)
_TAPS = {1: Tap(4, 24, 3), 2: Tap(8, 40, 3), 4: Tap(16, 112, 3), 5: Tap(32, 160)}  # by stage
_TOP_TAP = Tap(32, 960)


@dataclass(frozen=True, eq=False)
class Layer:
    """A convolution with its batch normalisation folded in."""

    name: str
    weights: Floats  # (outputs, inputs a group, k, k)
    bias: Floats

    def __post_init__(self) -> None:
        sizes = check_shapes(self, weights="O I K K", bias="O")
        if sizes["K"] > 7 or max(sizes.values()) > _TOP_TAP.channels:
            raise ValueError(f"layer {self.name} is larger than any of the backbone's")


@dataclass(frozen=True, eq=False)
class Backbone(Basis):
    """Taps the network at each stride from 4 up or, with `top`, only its last layer."""

    layers: tuple[Layer, ...]
    top: bool = False

    @property
    def taps(self) -> tuple[Tap, ...]:
        return (_TOP_TAP,) if self.top else tuple(_TAPS[stage] for stage in self._tapped)

    def maps(self, images: Pixels) -> list[Floats]:
        return self._session(images)

    def for_scenes(self, crops: Pixels) -> "Backbone":
        """A third quicker: up to stride 16 only, and with fixed squeeze-and-excitation gates.

        Gates look at the whole image, so with them an object's features would differ between a
        training crop and a scene. Held at their means over (N, H, W, 3) `crops`, they fold into
        the next layer and cost nothing.
        """
        graph, _, gates = self._build()
        means = (gate.mean(axis=0) for gate in graph.compile(*gates.values())(crops))
        gains = dict(zip(gates, means, strict=True))
        layers = (
            replace(layer, weights=layer.weights * gains.get(layer.name, np.float32(1)))
            for layer in self.layers
            if ".se." not in layer.name and not layer.name.startswith(("blocks.5", "blocks.6"))
        )
        return Backbone(tuple(layers))

    @cached_property
    def _tapped(self) -> list[int]:
        names = {layer.name for layer in self.layers}
        return [stage for stage in _TAPS if f"blocks.{stage}.0.conv_dw" in names]

    @cached_property
    def _session(self) -> Session:
        graph, outputs, _ = self._build()
        return graph.compile(*outputs)

    def _build(self) -> tuple[Graph, list[str], dict[str, str]]:
        """The graph, its taps, and its gates by the name of the layer that each feeds."""
        graph, layers, gates = Graph(), {layer.name: layer for layer in self.layers}, {}

        def conv(x: str, name: str, activation: str = "", stride: int = 1) -> str:
            layer = layers[name]
            groups = len(layer.bias) if name.endswith("conv_dw") else 1
            x = graph.conv(x, layer.weights, layer.bias, strides=[stride] * 2, group=groups)
            return graph.node(activation, x) if activation else x

        def block(x: str, name: str, stride: int, activation: str) -> str:
            expands = f"{name}.conv_pwl" in layers
            y = conv(x, f"{name}.conv_pw", activation) if expands else x
            y = conv(y, f"{name}.conv_dw", activation, stride)
            if f"{name}.se.conv_reduce" in layers:
                gate = conv(graph.node("GlobalAveragePool", y), f"{name}.se.conv_reduce", "Relu")
                gate = conv(gate, f"{name}.se.conv_expand")
                gate = gates[f"{name}.conv_pwl"] = graph.node("HardSigmoid", gate, alpha=1 / 6)
                y = graph.node("Mul", y, gate)
            last = f"{name}.conv_pwl" if expands else f"{name}.conv_pw"
            same_shape = len(layers[last].bias) == layers[f"{name}.conv_pw"].weights.shape[1]
            y = conv(y, last)
            return graph.node("Add", x, y) if stride == 1 and same_shape else y

        x = conv(add_image_input(graph), "conv_stem", "HardSwish", stride=2)
        stages = []
        for stage, (blocks, stride, activation) in enumerate(_STAGES[: self._tapped[-1] + 1]):
            for index in range(blocks):
                x = block(x, f"blocks.{stage}.{index}", 1 if index else stride, activation)
            stages.append(x)
        if self.top:
            return graph, [conv(x, "blocks.6.0.conv", "HardSwish")], gates
        return graph, [stages[stage] for stage in self._tapped], gates


def add_image_input(graph: Graph) -> str:
    """An input of (N, H, W, 3) RGB, as (N, 3, H, W) less ImageNet's mean colour."""
    x = graph.node("Transpose", graph.input([None, None, None, 3], pixels=True), perm=[0, 3, 1, 2])
    return graph.node("Sub", graph.node("Cast", x, to=TensorProto.FLOAT), IMAGENET_MEAN)


def load_backbone(*, top: bool = False) -> Backbone:
    """The backbone, downloaded if need be. Raises `BackboneError` if it can't be had."""
    tensors = MOBILENET.read()
    names = sorted(key.removesuffix(".weight") for key in tensors if tensors[key].ndim == 4)
    unused = ("conv_head",) if top else ("conv_head", "blocks.6")
    return Backbone(tuple(_fold(tensors, n) for n in names if not n.startswith(unused)), top)


def _fold(tensors: dict[str, Floats], name: str) -> Layer:
    weights = tensors[f"{name}.weight"]
    if ".se." in name:
        return Layer(name, weights, tensors[f"{name}.bias"])
    block, _, layer = name.rpartition(".")
    order = ["conv_dw", "conv_pw"] if block == "blocks.0.0" else ["conv_pw", "conv_dw", "conv_pwl"]
    norm = f"{block}.bn{order.index(layer) + 1 if layer in order else 1}".lstrip(".")
    return fold_norm(name, weights / (IMAGENET_SPREAD if name == "conv_stem" else 1), tensors, norm)


def fold_norm(name: str, weights: Floats, tensors: dict[str, Floats], norm: str) -> Layer:
    """A convolution's `weights`, with the batch normalisation `norm` of `tensors` folded in."""
    gain = tensors[f"{norm}.weight"] / np.sqrt(tensors[f"{norm}.running_var"] + _NORM_EPSILON)
    bias = tensors[f"{norm}.bias"] - gain * tensors[f"{norm}.running_mean"]
    weights = weights * gain[:, None, None, None]
    return Layer(name, weights.astype(np.float32), bias.astype(np.float32))
