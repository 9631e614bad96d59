"""Scores every window with a linear SVM, and the best of them again with a kernel SVM."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import as_strided

from partwise.arrays import Floats, Ints, check_shapes
from partwise.classifiers import Scorer
from partwise.geometry.boxes import boxes_at, centres_of
from partwise.recognisers.scanning.candidates import (
    PATCHES,
    Candidates,
    strongest_patches,
)
from partwise.recognisers.scanning.scanner import Scanner
from partwise.recognisers.scanning.window import CELL_PX, Window


@dataclass(frozen=True, eq=False)
class SlidingWindow(Scanner):
    """A window's description is its cells' channels, row by row: D numbers."""

    templates: Floats  # (K, D)
    biases: Floats  # (K,)
    # A kernel SVM costs too much for every window. Its first column is clutter.
    kernel_scorer: Scorer | None
    # From a description to the object's box: see `encode_boxes`.
    box_weights: Floats  # (K, D, 4)
    box_biases: Floats  # (K, 4)
    # Bounds on that box, in window lengths.
    max_box_shift: float = 0.25
    min_box_side: float = 0.02

    map_name = "windows"

    def __post_init__(self) -> None:
        sizes = check_shapes(
            self, templates="K D", biases="K", box_weights="K D 4", box_biases="K 4"
        )
        search, kernel = self.search, self.kernel_scorer
        wanted = len(search.class_names), search.window.cells * search.features.channels
        if (sizes["K"], sizes["D"]) != wanted or (
            kernel and (kernel.n_classes - 1, kernel.n_features) != wanted
        ):
            raise ValueError("SlidingWindow's classifiers don't fit its classes and window")

    def candidates(self, cells: Floats, min_score: float) -> Candidates:
        window = self.search.window
        maps = score_windows(cells, window, self.templates, self.biases)
        maps += _rise_between_cells(maps)
        least = -np.inf if self.kernel_scorer else min_score  # the kernel may raise any score
        peaks = self.decoder.peaks(maps.transpose(1, 2, 0), window.count_in(cells), least)
        classes, rows, columns = peaks.channels, peaks.rows, peaks.columns
        described = describe_windows(cells, window, rows, columns)
        scores, count = peaks.scores, len(classes)
        if self.kernel_scorer and count:
            scores = self.kernel_scorer(described.astype(np.float64))[np.arange(count), classes + 1]
        codes = (described[:, None] @ self.box_weights[classes])[:, 0] + self.box_biases[classes]
        boxes = self._decode_boxes(codes, window_centres(window, rows, columns))
        # The evidence is the cells that add most to the linear score.
        terms = (described * self.templates[classes]).reshape(count, window.cells, cells.shape[2])
        places = CELL_PX * np.stack(_window_cells(window, rows, columns)[::-1], axis=-1)
        shares = np.tanh(terms.sum(axis=2) * window.cells / PATCHES)
        return Candidates(classes, scores, boxes, *strongest_patches(places, shares))

    def dense_evidence(self, cells: Floats) -> Floats:
        maps = score_windows(cells, self.search.window, self.templates, self.biases)
        return (0.5 + 0.5 * maps).clip(0, 1).transpose(1, 2, 0)

    def _decode_boxes(self, codes: Floats, centres_xy: Floats) -> Floats:
        """Only the position and the shape are read: the best scale tells the size more exactly."""
        length = self.search.window.length
        offsets = length * codes[:, :2].clip(-self.max_box_shift, self.max_box_shift)
        shapes = np.exp(codes[:, 2:] - codes[:, 2:].max(axis=1, keepdims=True))
        return boxes_at(centres_xy + offsets, length * shapes.clip(self.min_box_side))


def score_windows(cells: Floats, window: Window, templates: Floats, biases: Floats) -> Floats:
    """(K, h, w) scores of the windows at each cell. Cells beyond the edge count as average."""
    padded = _pad(cells, window)
    height, width, channels = padded.shape
    maps = np.empty((len(templates), *cells.shape[:2]), np.float32)
    for template, scores in zip(templates, maps, strict=True):
        # Each of the template's cells against each of the tile's; then sum along the diagonals.
        terms = template.reshape(-1, channels) @ padded.reshape(-1, channels).T
        terms = terms.reshape(window.rows, window.columns, height, width)
        row, column, down, across = terms.strides
        shape, strides = (
            (*terms.shape[:2], *scores.shape),
            (row + down, column + across, down, across),
        )
        as_strided(terms, shape, strides).sum(axis=(0, 1), out=scores)
    return maps + biases[:, None, None].astype(np.float32)


def describe_windows(cells: Floats, window: Window, rows: Ints, columns: Ints) -> Floats:
    """The (N, D) descriptions of the windows at these cells."""
    down, across = _window_cells(window, rows, columns)
    inside = _pad(cells, window)[down + window.rows // 2, across + window.columns // 2]
    return inside.reshape(len(rows), window.cells * cells.shape[2])


def window_centres(window: Window, rows: Ints, columns: Ints) -> Floats:
    """(N, 2) pixels. A side with an even count of cells has its middle half a cell earlier."""
    early = (np.array([window.columns, window.rows]) % 2 == 0) / 2
    return CELL_PX * (np.stack([columns, rows], axis=1) - early)


def encode_boxes(boxes_xywh: Floats, centres_xy: Floats, window: Window) -> Floats:
    """(N, 4): each box's offset from its window's centre and the logs of its sides, in lengths."""
    offsets = centres_of(boxes_xywh) - centres_xy
    return np.hstack([offsets / window.length, np.log(boxes_xywh[:, 2:] / window.length)])


def _rise_between_cells(maps: Floats) -> Floats:
    """How much higher a peak is than its cell, by a parabola through its neighbours."""
    padded, rise = np.pad(maps, ((0, 0), (1, 1), (1, 1)), mode="reflect"), np.zeros_like(maps)
    for before, after in (
        (padded[:, :-2, 1:-1], padded[:, 2:, 1:-1]),
        (padded[:, 1:-1, :-2], padded[:, 1:-1, 2:]),
    ):
        top = maps >= np.maximum(before, after)
        rise += top * (after - before) ** 2 / (8 * np.abs(2 * maps - before - after) + 1e-6)
    return rise


def _window_cells(window: Window, rows: Ints, columns: Ints) -> tuple[Ints, Ints]:
    """The (N, cells) rows and columns that the windows at these cells cover."""
    down, across = np.divmod(np.arange(window.cells), window.columns)
    return rows[:, None] + down - window.rows // 2, columns[:, None] + across - window.columns // 2


def _pad(cells: Floats, window: Window) -> Floats:
    height, width, channels = cells.shape
    padded = np.zeros((height + window.rows - 1, width + window.columns - 1, channels), np.float32)
    padded[window.rows // 2 :, window.columns // 2 :][:height, :width] = cells
    return padded
