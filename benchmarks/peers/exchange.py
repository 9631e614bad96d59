"""What a peer is asked and what it answers. Needs only NumPy and OpenCV, which every peer has."""

import json
import math
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import cv2
import numpy as np

T = TypeVar("T")
_TIMING_S = 2
_LEAST_AGREEMENT = 0.6  # of the axes of objects that keep upright: 1 if parallel, 0 if at random
Found = dict[str, Any]
Answer = dict[str, Any]


@dataclass(frozen=True)
class Example:
    """A labelled object, in pixels of its photo."""

    photo: int  # indexes `Task.training`
    kind: int  # indexes `Task.part_counts`
    box_xywh: np.ndarray
    parts_xy: np.ndarray  # (K, 2), and K is 0 in a class of boxes
    known: np.ndarray  # (K,) bool

    @property
    def length(self) -> float:
        return float(self.box_xywh[2:].max())

    @property
    def centre(self) -> np.ndarray:
        return self.box_xywh[:2] + self.box_xywh[2:] / 2

    @property
    def margin(self) -> np.ndarray:
        """How far the box reaches beyond the parts on each side, in x and in y."""
        return (self.box_xywh[2:] - np.ptp(self.parts_xy[self.known], axis=0)) / 2


@dataclass(frozen=True)
class Task:
    threads: int
    setting: Any  # the one thing that the peer leaves open
    part_counts: list[int]  # of each class
    training: list[bytes]
    examples: list[Example]
    test: list[bytes]


def serve(run: Callable[[Task], Answer]) -> None:
    """Read task.json in the folder that the command line names, and write answer.json there."""
    folder = Path(sys.argv[1])
    task = json.loads((folder / "task.json").read_text())
    for split in ("training", "test"):
        task[split] = [(folder / name).read_bytes() for name in task[split]]
    task["examples"] = [
        Example(photo, kind, np.array(box), np.reshape(parts, (-1, 2)), np.array(known, bool))
        for photo, kind, box, parts, known in task["examples"]
    ]
    cv2.setNumThreads(task["threads"])
    (folder / "answer.json").write_text(json.dumps(run(Task(**task))))


def found(kind: int, score: float, low: np.ndarray, high: np.ndarray, parts: np.ndarray) -> Found:
    """One object of an answer, from its box's two corners and its (K, 2) parts."""
    box = [*low.tolist(), *np.maximum(high - low, 1).tolist()]
    return {"kind": kind, "score": float(score), "box_xywh": box, "parts_xy": parts.tolist()}


def relative_margin(examples: Sequence[Example]) -> np.ndarray:
    """How far a box typically reaches beyond its parts, in x and in y, in shares of their span."""
    margins = [e.margin / max(np.ptp(e.parts_xy[e.known], axis=0).max(), 1) for e in examples]
    return np.median(margins, axis=0)


def found_by_parts(kind: int, score: float, parts: np.ndarray, margin: np.ndarray) -> Found:
    """One object of a peer that predicts no box. `margin` is from `relative_margin`."""
    reach = margin * np.ptp(parts, axis=0).max()
    return found(kind, score, parts.min(axis=0) - reach, parts.max(axis=0) + reach, parts)


def turns_freely(examples: Sequence[Example]) -> bool:
    """Whether the objects of one class lie at all angles, and don't just face left or right."""
    shapes = np.array([each.parts_xy @ [1, 1j] for each in examples if each.known.all()])
    if len(shapes) < 3:
        return False
    shapes -= shapes.mean(axis=1, keepdims=True)
    turns = np.angle(shapes @ shapes[0].conj())
    return bool(abs(np.exp(2j * turns).mean()) < _LEAST_AGREEMENT)  # doubled, so opposites agree


def decode(jpeg: bytes, zoom: float) -> np.ndarray:
    """(h, w, 3) RGB at `zoom` × the photo's size."""
    pixels = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB)
    assert pixels is not None
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
    return cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=method)


def time_each(work: Callable[[Any], T], inputs: Sequence[Any]) -> tuple[list[T], float]:
    """The results, and the median milliseconds of one call. Every method is timed by this.

    It goes through the inputs for some seconds, and each counts with its quickest call, since a
    shared host's speed changes from one second to the next.
    """
    results, seconds = {}, [math.inf] * len(inputs)
    end = time.perf_counter() + _TIMING_S
    while not results or time.perf_counter() < end:
        for index, item in enumerate(inputs):
            start = time.perf_counter()
            results[index] = work(item)
            seconds[index] = min(seconds[index], time.perf_counter() - start)
    return list(results.values()), 1000 * statistics.median(seconds)
