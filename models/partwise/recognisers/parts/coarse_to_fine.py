"""Scores a quarter of a stage's cells, and the others only where those show that a peak is near.

Most of a map is flat, and interpolation gives it. The cells that place a part are scored exactly.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from partwise.arrays import Floats, Ints
from partwise.classifiers.scorers import RadialScorer
from partwise.graph import Graph, Session
from partwise.recognisers.parts.stage_graphs import (
    CHANNELS_FIRST,
    CHANNELS_LAST,
    FilterTerm,
    add_filter,
    add_outputs,
    add_regressors,
)

# A cell is scored if its interpolated score passes this share of its map's highest, within limits.
_PEAK_SHARE, _LIMITS = 0.25, (0.03, 0.12)
_HALFWAY = np.array([-1, 9, 9, -1]) / 16  # the cubic through four cells, between the middle two


@dataclass(frozen=True, eq=False)
class CoarseToFine:
    """A stage's graphs. Some of its terms must be coarser than its stride, and some not."""

    terms: list[FilterTerm]
    stride: int
    ridge: RadialScorer
    voter: RadialScorer | None  # on the ridge's regressors, at every second row and column
    peaked: int  # how many of the first outputs have peaks that matter

    def __call__(self, maps: list[Floats], sought: Floats) -> list[Floats]:
        """The ridge's (N, h, w, outputs) and, if there is a voter, its (N, h / 2, w / 2, V).

        `sought` is (peaked, h or 1, w or 1): 1 where a peak of that map matters, and 0 elsewhere.
        """
        sides = [side * self.terms[0].tap.stride // self.stride for side in maps[0].shape[2:]]
        scores, excess, coarse_sum, *rest = self._coarse(*maps, *map(_doubling, sides), sought)
        padded, votes = rest[: len(self._fine_terms)], rest[len(self._fine_terms) :]
        wanted = excess > 0
        wanted[:, ::2, ::2] = False
        images, rows, columns = np.unravel_index(np.flatnonzero(wanted), wanted.shape)
        cells = images, rows, columns
        if len(images):
            windows = [
                _windows(own, *cells, self.stride // term.tap.stride, term.tap.window)
                for term, own in zip(self._fine_terms, padded, strict=True)
            ]
            [exact] = self._fine(*_corners(coarse_sum, *cells), *windows)
            scores[images, :, rows, columns] = exact
        return [scores.transpose(CHANNELS_LAST), *votes]

    @cached_property
    def _fine_terms(self) -> list[FilterTerm]:
        return [term for term in self.terms if term.tap.stride <= self.stride]

    @cached_property
    def _coarse(self) -> Session:
        """The interpolated scores, how far they pass their limits, and what `_fine` reads."""
        graph = Graph()
        maps = {term: term.add_input(graph) for term in self.terms}
        down, across = graph.input([None, None]), graph.input([None, None])
        fine_maps = {term: maps.pop(term) for term in self._fine_terms}

        def channels_last(x: str) -> str:
            return graph.node("Transpose", x, perm=CHANNELS_LAST)

        coarse_sum = channels_last(add_filter(graph, maps, 2 * self.stride))
        fine_sum = channels_last(add_filter(graph, fine_maps, 2 * self.stride))
        regressors = add_regressors(graph, self.ridge, graph.node("Add", coarse_sum, fine_sum))
        scores = add_outputs(graph, self.ridge, *regressors)
        scores = graph.node("Transpose", scores, perm=CHANNELS_FIRST)
        scores = graph.node("MatMul", scores, graph.node("Transpose", across))
        scores = graph.node("MatMul", down, scores)

        peaked = graph.node("Slice", scores, [0], [self.peaked], [1])
        peaked = graph.node("Mul", peaked, graph.input([None, None, None]))
        limits = graph.node("Mul", graph.node("GlobalMaxPool", peaked), _PEAK_SHARE)
        excess = graph.node("Sub", peaked, graph.node("Clip", limits, *_LIMITS))
        excess = graph.node("ReduceMax", excess, [1], keepdims=0)
        padded = [
            graph.node("Pad", channels_last(own), [0, reach, reach, 0] * 2)
            for term, own in fine_maps.items()
            for reach in [term.tap.window // 2]
        ]
        votes = [add_outputs(graph, self.voter, *regressors)] if self.voter else []
        return graph.compile(scores, excess, coarse_sum, *padded, *votes)

    @cached_property
    def _fine(self) -> Session:
        """The exact outputs of S cells, from their `_corners` and their `_windows`."""
        graph = Graph()
        corners = [graph.input([None, self.ridge.n_features]) for _ in range(4)]
        responses = graph.node("Mul", graph.node("Sum", *corners), 1 / 4)
        for term in self._fine_terms:
            windows = graph.input([None, term.tap.size])
            filtered = graph.node("Gemm", windows, term.projection, term.offset)
            responses = graph.node("Add", responses, filtered)
        regressors = add_regressors(graph, self.ridge, responses)
        return graph.compile(add_outputs(graph, self.ridge, *regressors))


@lru_cache(64)
def _doubling(length: int) -> Floats:
    """The (length, length / 2) matrix that keeps each cell and interpolates one after it."""
    matrix, cells = np.zeros((length, length // 2), np.float32), np.arange(length // 2)
    matrix[2 * cells, cells] = 1
    for shift, weight in enumerate(_HALFWAY, start=-1):
        matrix[2 * cells + 1, (cells + shift).clip(0, cells[-1])] += weight
    return matrix


def _corners(maps: Floats, images: Ints, rows: Ints, columns: Ints) -> Floats:
    """The (4, S, D) cells of half-size (N, h, w, D) maps whose mean is bilinear at S cells."""
    _, height, width, depth = maps.shape
    either = np.array([[0], [1]])
    starts = (images * height + np.minimum((rows + either) >> 1, height - 1)) * width
    cells = starts[:, None] + np.minimum((columns + either) >> 1, width - 1)
    return maps.reshape(-1, depth).take(cells.reshape(4, -1), axis=0)


def _windows(
    padded: Floats, images: Ints, rows: Ints, columns: Ints, step: int, side: int
) -> Floats:
    """The (S, side² × C) windows of (N, h, w, C) maps at S cells that are `step` apart."""
    _, height, width, channels = padded.shape
    starts = (images * height + rows * step) * width + columns * step
    window = [row * width + column for row in range(side) for column in range(side)]
    cells = starts[:, None] + window
    return padded.reshape(-1, channels).take(cells, axis=0).reshape(len(cells), -1)
