"""The `accurate` preset's further basis: a frozen DINOv2-small with registers, in 8-bit weights.

Oquab et al. (2023) and Darcet et al. (2023). Its features say what a patch is across changes of
view and of specimen, where the backbone's say precisely where it is. It takes crops of one size.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from partwise.arrays import Floats, Ints, Pixels, check_shapes
from partwise.bases.backbone import IMAGENET_SPREAD, add_image_input
from partwise.bases.backbone_weights import DINO
from partwise.bases.base import Basis, Tap
from partwise.graph import Graph, Session

_WIDTH, _HEADS = 384, 6
_EXTRA_TOKENS = 5  # the class token and four registers
_PATCH = 16  # the network's 14-pixel patches are stretched to this, to share the backbone's grid
_TAPPED = 6, 9  # blocks, of 12


@dataclass(frozen=True, eq=False)
class Linear:
    """x ↦ x @ (codes × scales) + bias."""

    codes: Ints  # (I, O) int8
    scales: Floats  # (O,)
    bias: Floats  # (O,)

    def __post_init__(self) -> None:
        check_shapes(self, codes="I O", scales="O", bias="O")


@dataclass(frozen=True, eq=False)
class Block:
    """One layer of the encoder: self-attention, then a two-layer perceptron."""

    norms: Floats  # (4, 384) gain and bias before the attention, then before the perceptron
    attention: Linear  # to queries, keys and values
    merge: Linear
    expand: Linear
    reduce: Linear


@dataclass(frozen=True, eq=False)
class Transformer(Basis):
    """The first nine blocks of the ViT, with the patch tokens of two of them as feature maps."""

    patches: Floats  # (384, 3, 16, 16)
    positions: Floats  # (5 + n², 384) added to the tokens, the extra ones first
    blocks: tuple[Block, ...]

    def __post_init__(self) -> None:
        check_shapes(self, patches=f"{_WIDTH} 3 {_PATCH} {_PATCH}", positions=f"T {_WIDTH}")
        if len(self.blocks) != _TAPPED[-1] or len(self.positions) > 1100:
            raise ValueError("the transformer has the wrong depth, or too many tokens")

    @property
    def taps(self) -> tuple[Tap, ...]:
        return (Tap(_PATCH, _WIDTH),) * len(_TAPPED)

    def maps(self, images: Pixels) -> list[Floats]:
        return self._session(images)

    @cached_property
    def _session(self) -> Session:
        graph, cells = Graph(), round(np.sqrt(len(self.positions) - _EXTRA_TOKENS))

        def linear(x: str, layer: Linear) -> str:
            # A few tokens have huge values, so each is brought to the 8-bit range by itself.
            peak = graph.node("ReduceMax", graph.node("Abs", x), [2])
            x = graph.int8_matmul(graph.node("Div", x, peak), layer.codes, layer.scales)
            return graph.node("Add", graph.node("Mul", x, peak), layer.bias)

        def norm(x: str, gain: Floats, bias: Floats) -> str:
            return graph.node("LayerNormalization", x, gain, bias, epsilon=1e-6)

        # Half a patch of padding centres cell i on pixel 16 i.
        x = graph.node(
            "Pad", add_image_input(graph), [0, 0, *[_PATCH // 2] * 2, 0, 0, 0, 0], mode="edge"
        )
        x = graph.node("Conv", x, self.patches, strides=[_PATCH] * 2)
        x = graph.node("Transpose", graph.node("Reshape", x, [0, _WIDTH, -1]), perm=[0, 2, 1])
        x = graph.node("Add", graph.node("Pad", x, [0, _EXTRA_TOKENS, 0, 0, 0, 0]), self.positions)
        outputs = []
        for depth, block in enumerate(self.blocks, start=1):
            y = linear(norm(x, *block.norms[:2]), block.attention)
            thirds = [
                graph.node("Slice", y, [i * _WIDTH], [(i + 1) * _WIDTH], [2]) for i in range(3)
            ]
            y = graph.fused("MultiHeadAttention", *thirds, num_heads=_HEADS)
            x = graph.node("Add", x, linear(y, block.merge))
            y = graph.fused("FastGelu", linear(norm(x, *block.norms[2:]), block.expand))
            x = graph.node("Add", x, linear(y, block.reduce))
            if depth in _TAPPED:
                y = norm(x, np.ones(_WIDTH), np.zeros(_WIDTH))
                y = graph.node("Slice", y, [_EXTRA_TOKENS], [len(self.positions)], [1])
                y = graph.node("Transpose", y, perm=[0, 2, 1])
                outputs.append(graph.node("Reshape", y, [0, _WIDTH, cells, cells]))
        return graph.compile(*outputs)


def load_transformer(side: int) -> Transformer:
    """For crops of `side` pixels. Downloaded if need be; raises `BackboneError` if it can't be."""
    tensors, cells = DINO.read(), side // _PATCH
    shrink = cv2.resize(np.eye(_PATCH, dtype=np.float32), (_PATCH, 14))
    patches = shrink.T @ (tensors["patch_embed.proj.weight"] / IMAGENET_SPREAD) @ shrink
    grid = tensors["pos_embed"].reshape(37, 37, _WIDTH).transpose(2, 0, 1)
    resized = [cv2.resize(plane, (cells, cells), interpolation=cv2.INTER_AREA) for plane in grid]
    positions = np.reshape(resized, (_WIDTH, -1)).T + tensors["patch_embed.proj.bias"]

    def linear(name: str, gain: Floats | float = 1.0) -> Linear:
        weights = tensors[f"{name}.weight"].T * gain
        scales = abs(weights).max(axis=0) / 127
        return Linear(
            np.round(weights / scales).astype(np.int8), scales, tensors[f"{name}.bias"] * gain
        )

    blocks = tuple(
        Block(
            np.stack([tensors[f"{name}.norm{n}.{of}"] for n in "12" for of in ("weight", "bias")]),
            linear(f"{name}.attn.qkv"),
            linear(f"{name}.attn.proj", tensors[f"{name}.ls1.gamma"]),
            linear(f"{name}.mlp.fc1"),
            linear(f"{name}.mlp.fc2", tensors[f"{name}.ls2.gamma"]),
        )
        for name in (f"blocks.{index}" for index in range(_TAPPED[-1]))
    )
    extra = [tensors["cls_token"][0], tensors["reg_token"][0]]
    return Transformer(patches.astype(np.float32), np.vstack([*extra, positions]), blocks)
