"""An ImageNet ResNet-18 with a feature pyramid, fine-tuned end to end. The setting is the seconds.

As in CenterNet (Zhou et al., 2019), it has a heat map for the centre and for each part, and near a
centre it regresses the way to every part and to the box's corners.
"""

import math
import time
from collections.abc import Iterator
from functools import partial

import cv2
import numpy as np
import timm
import torch
from benchmarks.peers.exchange import Answer, Example, Found, Task, decode, found, serve, time_each
from torch import Tensor, nn
from torch.nn import functional

CROP_PX, OBJECT_PX, STRIDE, BATCH, WIDTH = 192, 112, 4, 8, 64
_BLOB_PX, _OFFSET_UNIT_PX = 6, 32
_TRUST_PX, _PEAK_PX = 24, 10  # a part is sought this near its regressed place, in a peak this wide
_LISTED = 5  # objects a class and photo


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
        levels = self.trunk((pixels.permute(0, 3, 1, 2) / 255 - 0.45) / 0.225)
        *finer, merged = (side(level) for side, level in zip(self.sides, levels, strict=True))
        for level in reversed(finer):
            merged = level + functional.interpolate(merged, level.shape[2:], mode="bilinear")
        merged = self.neck(merged)
        heat, offsets = self.heat(merged), self.offsets(merged)
        return heat.unflatten(1, (self.classes, -1)), offsets.unflatten(1, (-1, 2))


def cell_places(rows: int, columns: int) -> np.ndarray:
    """(2, rows, columns): x and y in pixels."""
    return np.indices((rows, columns), np.float32)[::-1] * STRIDE


def squared_distances(points_xy: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """(N, rows, columns)."""
    return np.square(points_xy[..., None, None] - cells).sum(axis=1)


def turn_limit_deg(task: Task) -> float:
    """Any turn, for a thing of two or three parts that points all ways; otherwise a slight one."""
    if max(task.part_counts) not in (2, 3):
        return 20
    axes = [e.parts_xy[1] - e.parts_xy[0] for e in task.examples if e.known[:2].all()]
    headings = np.exp(1j * np.angle(np.array(axes) @ [1, 1j]))
    return 180 if abs(headings.mean()) < 0.75 else 20


def goals(task: Task, examples: list[Example], matrix: np.ndarray) -> list[np.ndarray]:
    """Heat maps, offsets and the offsets' weights, for the crop that `matrix` maps a photo to."""
    cells, parts = cell_places(CROP_PX // STRIDE, CROP_PX // STRIDE), max(task.part_counts)
    heat = np.zeros((len(task.part_counts), parts + 1, *cells.shape[1:]), np.float32)
    offsets, weights = np.zeros((2, parts + 2, *cells.shape), np.float32)
    for example in examples:
        spare = (0, parts - len(example.known))
        known = np.pad(example.known, spare)
        placed = np.pad(example.parts_xy, (spare, (0, 0))) @ matrix[:, :2].T + matrix[:, 2]
        spots = np.vstack([placed, placed[known].mean(axis=0)])
        blobs = np.exp(-squared_distances(spots, cells) / (2 * _BLOB_PX**2))
        blobs[:-1][~known] = 0
        heat[example.kind] = np.maximum(heat[example.kind], blobs)
        margin = example.margin * np.linalg.norm(matrix[0, :2])
        ends = np.vstack([placed, placed[known].min(0) - margin, placed[known].max(0) + margin])
        central = blobs[-1] > 0.3
        offsets[..., central] = (ends[..., None] - cells[:, central]) / _OFFSET_UNIT_PX
        weights[..., central] = np.append(known, [True, True])[:, None, None]
    return [heat, offsets, weights]


def samples(task: Task, zoom: float) -> Iterator[list[np.ndarray]]:
    """Turned, scaled and brightened crops with their goals. A fifth lie anywhere in the photo."""
    rng, limit_deg = np.random.default_rng(0), turn_limit_deg(task)
    photos = [decode(jpeg, zoom) for jpeg in task.training]
    while True:
        chosen = task.examples[rng.integers(len(task.examples))]
        photo = photos[chosen.photo]
        anywhere = rng.random() < 0.2
        at = (
            rng.uniform(0, photo.shape[1::-1]) if anywhere else rng.normal(chosen.centre * zoom, 20)
        )
        angle_deg, scale = rng.uniform(-limit_deg, limit_deg), math.exp(rng.uniform(-0.35, 0.35))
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
    heat = heat * np.exp(-squared_distances(guesses_xy, cells) / (2 * _TRUST_PX**2))
    flat = heat.reshape(len(heat), -1)
    peaks, peaks_xy = flat.max(axis=1), cells.reshape(2, -1).T[flat.argmax(axis=1)]
    mass = np.square(heat) * (squared_distances(peaks_xy, cells) < _PEAK_PX**2)
    centres = np.einsum("khw,chw->kc", mass, cells) / (mass.sum(axis=(1, 2))[:, None] + 1e-12)
    return np.where(peaks[:, None] > 0.1, centres, guesses_xy), float(peaks.mean())


def find(network: Network, part_counts: list[int], zoom: float, jpeg: bytes) -> list[Found]:
    pixels = decode(jpeg, zoom)
    pixels = np.pad(pixels, [(0, -side % 32) for side in pixels.shape[:2]] + [(0, 0)], "edge")
    with torch.inference_mode():
        logits, regressed = network(torch.from_numpy(pixels[None]))
    heat, offsets = logits[0].sigmoid().contiguous().numpy(), regressed[0].numpy()
    cells, objects = cell_places(*heat.shape[2:]), []
    for kind, count in enumerate(part_counts):
        centres = heat[kind, -1]
        peaks = centres == cv2.dilate(centres, np.ones((7, 7), np.uint8))
        for row, column in np.argwhere(peaks)[np.argsort(-centres[peaks])[:_LISTED]]:
            ends = cells[:, row, column] + offsets[..., row, column] * _OFFSET_UNIT_PX
            parts, strength = refine(heat[kind, :count], ends[:count], cells)
            score = centres[row, column] + strength
            objects.append(found(kind, score, ends[-2] / zoom, ends[-1] / zoom, parts / zoom))
    return objects


def run(task: Task) -> Answer:
    torch.manual_seed(0)
    torch.set_num_threads(task.threads)
    zoom = OBJECT_PX / float(np.median([example.length for example in task.examples]))
    network = Network(len(task.part_counts), max(task.part_counts))
    network.to(memory_format=torch.channels_last)
    start = time.perf_counter()
    steps = fine_tune(network, samples(task, zoom), task.setting * len(task.part_counts))
    train_s = time.perf_counter() - start
    objects, detect_ms = time_each(partial(find, network.eval(), task.part_counts, zoom), task.test)
    return {"train_s": train_s, "steps": steps, "detect_ms": detect_ms, "objects": objects}


if __name__ == "__main__":
    serve(run)
