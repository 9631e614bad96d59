"""Trains the network by gradient descent. This is the only module that needs PyTorch."""

import math
from dataclasses import dataclass

import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from partwise.arrays import Bools, Floats, Pixels, Rows
from partwise.bases.backbone import IMAGENET_MEAN, IMAGENET_SPREAD, Layer, fold_norm
from partwise.recognisers.parts.network import STRIDE, Network, forward
from partwise.threads import core_count

_WEIGHT_DECAY = 0.05
_PYRAMID = 96, 64, 48  # its channels at strides 16, 8 and 4
_FROZEN = "conv1"  # its gradient is dear, and edges are the same in all photos
_BLOB_PX = 3.0  # the spread of the Gaussian that a landmark's map should be
_WHOLE_WEIGHT, _SMOOTHING = 0.5, 0.02  # of the loss on whether there is an object, and its labels


@dataclass(frozen=True, eq=False)
class Batch(Rows):
    """N crops."""

    images: Pixels  # (N, side, side, 3)
    landmarks_xy: Floats  # (N, L, 2) in the crop
    weights: Floats  # (N, L) 0 where a landmark's place is unknown
    true: Bools  # (N,) whether the crop frames an object of the class


def best_device() -> torch.device:
    """A GPU if there is one, by CUDA or Apple's Metal."""
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


class FineTuner:
    """AdamW on a network for `landmarks` maps, whose body starts from ImageNet's `tensors`."""

    def __init__(self, tensors: dict[str, Floats], landmarks: int, rng: Generator) -> None:
        torch.set_num_threads(core_count())
        self._device = best_device()
        self._model = _Model(tensors, landmarks, rng)
        self._model.to(device=self._device, memory_format=torch.channels_last)
        learned = [each for each in self._model.parameters() if each.requires_grad]
        self._optimiser = torch.optim.AdamW(learned, weight_decay=_WEIGHT_DECAY, fused=True)
        self._bfloat16 = _has_bfloat16(self._device)

    def step(self, batch: Batch, rate: float) -> None:
        """Lower the cross-entropy of each map's softmax against a Gaussian at its landmark."""
        images, places, weights, true = (
            torch.from_numpy(values).to(self._device) for values in vars(batch).values()
        )
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self._bfloat16):
            maps, whole = self._model(images.permute(0, 3, 1, 2).float())
        cells = torch.arange(0, images.shape[1], STRIDE, device=self._device)
        exponents = (cells - places[..., None]).square() / (-2 * _BLOB_PX**2)
        across, down = exponents.clamp(min=-30).softmax(dim=3).unbind(dim=2)
        wanted = (down[..., None] * across[..., None, :]).flatten(2)
        surprise = -(wanted * maps.float().flatten(2).log_softmax(dim=2)).sum(dim=2)
        loss = (surprise * weights).sum() / weights.sum().clamp(min=1)
        loss += _WHOLE_WEIGHT * functional.binary_cross_entropy_with_logits(
            whole.float().mean(dim=(1, 2, 3)), true.float().clamp(_SMOOTHING, 1 - _SMOOTHING)
        )
        self._optimiser.param_groups[0]["lr"] = rate
        self._optimiser.zero_grad()
        loss.backward()
        self._optimiser.step()

    def network(self) -> Network:
        """The network as it is now."""
        return Network(tuple(self._model.folded()))


def _has_bfloat16(device: torch.device) -> bool:
    """Whether it is computed in hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


class _Model(nn.Module):
    """`network.Operations` in PyTorch."""

    def __init__(self, tensors: dict[str, Floats], landmarks: int, rng: Generator) -> None:
        super().__init__()
        self.units = nn.ModuleDict()
        for key, weights in tensors.items():
            if weights.ndim == 4 and not key.startswith("layer4"):
                name = key.removesuffix(".weight")
                prefix = name.replace("conv", "bn").replace("downsample.0", "downsample.1") + "."
                norm = nn.BatchNorm2d(len(weights))
                norm.load_state_dict(
                    {k: torch.tensor(tensors[prefix + k]) for k in norm.state_dict()}
                )
                self._add(name, weights, norm)
        coarse, middle, fine = _PYRAMID
        for name, inputs, outputs, size in [
            ("lateral3", 256, coarse, 3),
            ("lateral2", 128, coarse, 1),
            ("mix2", coarse, middle, 3),
            ("lateral1", 64, middle, 1),
            ("mix1", middle, fine, 3),
            ("landmarks", fine, landmarks, 1),
            ("whole", coarse, 1, 1),
        ]:
            weights = rng.normal(0, 0.6 / math.sqrt(inputs) / size, (outputs, inputs, size, size))
            last = name in ("landmarks", "whole")
            self._add(name, weights, None if last else nn.BatchNorm2d(outputs))
        self.mean, self.spread = (
            nn.Buffer(torch.tensor(each, dtype=torch.float32))
            for each in (IMAGENET_MEAN, IMAGENET_SPREAD)
        )

    def _add(self, name: str, weights: Floats, norm: nn.BatchNorm2d | None) -> None:
        outputs, inputs, size, _ = weights.shape
        # Made without PyTorch's own random numbers, which other threads share.
        conv = nn.Conv2d(inputs, outputs, size, bias=False, device="meta")
        conv.weight = nn.Parameter(torch.tensor(weights, dtype=torch.float32))
        conv.bias = None if norm else nn.Parameter(torch.zeros(outputs))
        unit = nn.Sequential(conv, norm or nn.Identity())
        self.units[name.replace(".", "/")] = unit.requires_grad_(name != _FROZEN)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        return forward(self, (images - self.mean) / self.spread)

    def conv(self, x: Tensor, name: str, stride: int = 1) -> Tensor:
        conv, norm = self.units[name.replace(".", "/")]
        return norm(functional.conv2d(x, conv.weight, conv.bias, stride, conv.weight.shape[3] // 2))

    def relu(self, x: Tensor) -> Tensor:
        return functional.relu(x, inplace=True)

    def add(self, x: Tensor, y: Tensor) -> Tensor:
        return x + y

    def pool(self, x: Tensor) -> Tensor:
        return functional.max_pool2d(x, 3, 2, 1)

    def enlarge(self, x: Tensor) -> Tensor:
        return functional.interpolate(x, scale_factor=2.0)

    def folded(self) -> list[Layer]:
        layers = []
        for key, unit in self.units.items():
            name = key.replace("/", ".")
            own = {k: v.detach().cpu().numpy().copy() for k, v in unit.state_dict().items()}
            weights = own["0.weight"] / (IMAGENET_SPREAD if name == "conv1" else 1)
            layers.append(
                fold_norm(name, weights, own, "1")
                if "1.bias" in own
                else Layer(name, weights, own["0.bias"])
            )
        return layers
