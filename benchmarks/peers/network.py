"""An ImageNet ResNet-18 with a feature pyramid, fine-tuned end to end. The setting is the seconds.

As in CenterNet (Zhou et al., 2019), it has a heat map for the centre and for each part, and near a
centre it regresses the way to every part and to the box's corners. It trains in bfloat16 on a
CPU that has the instructions for it.
"""

import math
import time
from collections import Counter
from collections.abc import Iterator
from functools import partial

import cv2
import numpy as np
import timm
import torch
from benchmarks.peers.exchange import (
    Answer,
    Example,
    Found,
    Task,
    decode,
    found,
    serve,
    time_each,
    turns_freely,
)
from torch import Tensor, nn
from torch.nn import functional

CROP_PX, STRIDE, BATCH, WIDTH = 192, 4, 8, 64
OBJECT_PX, BOX_PX = 112, 48  # the median object's length once zoomed, with parts and without
_BFLOAT16 = torch.cpu._is_avx512_bf16_supported()  # emulated, it is slower than float32
_BLOB_PX, _OFFSET_UNIT_PX = 6, 32
_TRUST_PX, _PEAK_PX = 24, 10  # a part is sought this near its regressed place, in a peak this wide


class Network(nn.Module):
    def __init__(self, classes: int, parts: int) -> None:
        super().__init__()
        self.classes = classes
        self.trunk = timm.create_model(
            "resnet18.a1_in1k", pretrained=True, features_only=True, out_indices=(1, 2, 3, 4)
        )
        self.sides = nn.ModuleList(
            nn.Conv2d(channels, WIDTH, 1) for channels in self.trunk.feature_info.channels()
        )
        self.neck = nn.Sequential(
            nn.Conv2d(WIDTH, WIDTH, 3, padding=1), nn.BatchNorm2d(WIDTH), nn.ReLU()
        )
        self.heat = nn.Conv2d(WIDTH, classes * (parts + 1), 1)
        self.offsets = nn.Conv2d(WIDTH, (parts + 2) * 2, 1)
        nn.init.constant_(self.heat.bias, -4)  # nearly every cell is background

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """(N, H, W, 3) RGB to logits (N, classes, K + 1, h, w) and offsets (N, K + 2, 2, h, w).

        The last heat map is the centre's, and the last two offsets are the box's corners'.
        """
        with torch.autocast("cpu", torch.bfloat16, enabled=_BFLOAT16):
            levels = self.trunk((pixels.permute(0, 3, 1, 2) / 255 - 0.45) / 0.225)
            *finer, merged = (side(level) for side, level in zip(self.sides, levels, strict=True))
            for level in reversed(finer):
                merged = level + functional.interpolate(merged, level.shape[2:], mode="bilinear")
            merged = self.neck(merged).float()
        heat, offsets = self.heat(merged), self.offsets(merged)
        return heat.unflatten(1, (self.classes, -1)), offsets.unflatten(1, (-1, 2))


def cell_places(rows: int, columns: int) -> np.ndarray:
    """(2, rows, columns): x and y in pixels."""
    return np.indices((rows, columns), np.float32)[::-1] * STRIDE


def squared_distances(points_xy: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """(N, rows, columns)."""
    return np.square(points_xy[..., None, None] - cells).sum(axis=1)


def angles_deg(task: Task, rng: np.random.Generator) -> Iterator[float]:
    """Quarter turns for boxes, which no other turn keeps tight. Else as far as the objects turn."""
    has_parts = any(task.part_counts)
    limit = 180 if has_parts and len(task.part_counts) == 1 and turns_freely(task.examples) else 20
    while True:
        yield rng.uniform(-limit, limit) if has_parts else 90.0 * rng.integers(4)


def outline(example: Example) -> tuple[np.ndarray, np.ndarray]:
    """The (N, 2) points that an object's box follows, and the box's margin about them."""
    if example.known.any():
        return example.parts_xy[example.known], example.margin
    corners = example.box_xywh[:2] + example.box_xywh[2:] * [(0, 0), (0, 1), (1, 0), (1, 1)]
    return corners, np.zeros(2)


def goals(task: Task, examples: list[Example], matrix: np.ndarray) -> list[np.ndarray]:
    """Heat maps, offsets and the offsets' weights, for the crop that `matrix` maps a photo to."""
    cells, parts = cell_places(CROP_PX // STRIDE, CROP_PX // STRIDE), max(task.part_counts)
    heat = np.zeros((len(task.part_counts), parts + 1, *cells.shape[1:]), np.float32)
    offsets, weights = np.zeros((2, parts + 2, *cells.shape), np.float32)
    for example in examples:
        points, margin = outline(example)
        points = points @ matrix[:, :2].T + matrix[:, 2]
        if np.abs(points.mean(axis=0) - CROP_PX / 2).max() > CROP_PX:
            continue  # most of a crowd is far outside the crop
        spare = (0, parts - len(example.known))
        known = np.pad(example.known, spare)
        placed = np.pad(example.parts_xy, (spare, (0, 0))) @ matrix[:, :2].T + matrix[:, 2]
        spots = np.vstack([placed, points.mean(axis=0)])
        blobs = np.exp(-squared_distances(spots, cells) / (2 * _BLOB_PX**2))
        blobs[:-1][~known] = 0
        heat[example.kind] = np.maximum(heat[example.kind], blobs)
        margin = margin * np.linalg.norm(matrix[0, :2])
        ends = np.vstack([placed, points.min(axis=0) - margin, points.max(axis=0) + margin])
        central = blobs[-1] > 0.3
        offsets[..., central] = (ends[..., None] - cells[:, central]) / _OFFSET_UNIT_PX
        weights[..., central] = np.append(known, [True, True])[:, None, None]
    return [heat, offsets, weights]


def samples(task: Task, zoom: float) -> Iterator[list[np.ndarray]]:
    """Turned, scaled and brightened crops with their goals. A fifth lie anywhere in the photo."""
    rng = np.random.default_rng(0)
    photos = [decode(jpeg, zoom) for jpeg in task.training]
    for angle_deg in angles_deg(task, rng):
        chosen = task.examples[rng.integers(len(task.examples))]
        photo = photos[chosen.photo]
        anywhere = rng.random() < 0.2
        at = (
            rng.uniform(0, photo.shape[1::-1]) if anywhere else rng.normal(chosen.centre * zoom, 20)
        )
        scale = math.exp(rng.uniform(-0.35, 0.35))
        matrix = cv2.getRotationMatrix2D(at.tolist(), angle_deg, scale)
        matrix[:, 2] = matrix[:, 2] + CROP_PX / 2 - at
        crop = cv2.warpAffine(photo, matrix, (CROP_PX, CROP_PX), borderMode=cv2.BORDER_REPLICATE)
        shown = [example for example in task.examples if example.photo == chosen.photo]
        crop = cv2.convertScaleAbs(crop, alpha=rng.uniform(0.75, 1.25))
        yield [crop, *goals(task, shown, matrix * [zoom, zoom, 1])]


def fine_tune(network: Network, stream: Iterator[list[np.ndarray]], seconds: float) -> int:
    """AdamW, with a short warm-up and a cosine decay over the time given. Returns the steps."""
    optimiser = torch.optim.AdamW(network.parameters(), fused=True)
    start, steps = time.perf_counter(), 0
    while (spent := (time.perf_counter() - start) / seconds) < 1:
        steps += 1
        optimiser.param_groups[0]["lr"] = (
            2e-3 * min(steps / 10, 1) * math.cos(spent * math.pi / 2) ** 2
        )
        batch = zip(*(next(stream) for _ in range(BATCH)), strict=True)
        crops, heat, offsets, weights = (torch.from_numpy(np.stack(each)) for each in batch)
        logits, regressed = network(crops)
        # The quality focal loss (Li et al., 2020), which takes soft goals.
        entropy = functional.binary_cross_entropy_with_logits(logits, heat, reduction="none")
        heat_loss = (entropy * (logits.sigmoid() - heat).square()).sum() / (heat.sum() + 1)
        offset_loss = (weights * (regressed - offsets).abs()).sum() / (weights.sum() + 1)
        optimiser.zero_grad()
        (4 * heat_loss + offset_loss).backward()
        optimiser.step()
    return steps


def refine(heat: np.ndarray, guesses_xy: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, float]:
    """Move each part to the peak of its heat map near its guess. Also gives the mean peak."""
    if not len(heat):
        return guesses_xy, 0
    heat = heat * np.exp(-squared_distances(guesses_xy, cells) / (2 * _TRUST_PX**2))
    flat = heat.reshape(len(heat), -1)
    peaks, peaks_xy = flat.max(axis=1), cells.reshape(2, -1).T[flat.argmax(axis=1)]
    mass = np.square(heat) * (squared_distances(peaks_xy, cells) < _PEAK_PX**2)
    centres = np.einsum("khw,chw->kc", mass, cells) / (mass.sum(axis=(1, 2))[:, None] + 1e-12)
    return np.where(peaks[:, None] > 0.1, centres, guesses_xy), float(peaks.mean())


def find(
    network: Network, part_counts: list[int], zoom: float, listed: int, jpeg: bytes
) -> list[Found]:
    """The best `listed` objects of each class."""
    pixels = decode(jpeg, zoom)
    pixels = np.pad(pixels, [(0, -side % 32) for side in pixels.shape[:2]] + [(0, 0)], "edge")
    with torch.inference_mode():
        logits, regressed = network(torch.from_numpy(pixels[None]))
    heat, offsets = logits[0].sigmoid().contiguous().numpy(), regressed[0].numpy()
    cells, objects = cell_places(*heat.shape[2:]), []
    for kind, count in enumerate(part_counts):
        centres = heat[kind, -1]
        peaks = centres == cv2.dilate(centres, np.ones((7, 7) if count else (5, 5), np.uint8))
        for row, column in np.argwhere(peaks)[np.argsort(-centres[peaks])[:listed]]:
            ends = cells[:, row, column] + offsets[..., row, column] * _OFFSET_UNIT_PX
            parts, strength = refine(heat[kind, :count], ends[:count], cells)
            score = centres[row, column] + strength
            objects.append(found(kind, score, ends[-2] / zoom, ends[-1] / zoom, parts / zoom))
    return objects


def run(task: Task) -> Answer:
    torch.manual_seed(0)
    torch.set_num_threads(task.threads)
    length = float(np.median([example.length for example in task.examples]))
    zoom = (OBJECT_PX if any(task.part_counts) else BOX_PX) / length
    network = Network(len(task.part_counts), max(task.part_counts))
    network.to(memory_format=torch.channels_last)
    start = time.perf_counter()
    steps = fine_tune(network, samples(task, zoom), task.setting * len(task.part_counts))
    train_s = time.perf_counter() - start
    listed = 5 + 3 * max(Counter(example.photo for example in task.examples).values())
    objects, detect_ms = time_each(
        partial(find, network.eval(), task.part_counts, zoom, listed), task.test
    )
    return {"train_s": train_s, "steps": steps, "detect_ms": detect_ms, "objects": objects}


if __name__ == "__main__":
    serve(run)
