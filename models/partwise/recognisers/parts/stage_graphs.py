"""A stage's filter and ridge as nodes of a graph."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from partwise.arrays import Floats
from partwise.bases import Tap
from partwise.classifiers.radial import lift_centres
from partwise.classifiers.scorers import RadialScorer
from partwise.graph import Graph

CHANNELS_LAST, CHANNELS_FIRST = [0, 2, 3, 1], [0, 3, 1, 2]


@dataclass(frozen=True, eq=False)
class FilterTerm:
    """What one feature map adds to the filter's responses."""

    tap: Tap
    projection: Floats  # (tap.size, D)
    offset: Floats  # (D,)

    def add_input(self, graph: Graph) -> str:
        return graph.input([None, self.tap.channels, None, None])

    def add_convolution(self, graph: Graph, maps: str, stride: int) -> str:
        """(N, D, h, w) at `stride`, or at the map's own if that is coarser."""
        tap = self.tap
        kernel = self.projection.reshape(tap.window, tap.window, tap.channels, -1)
        strides = [max(stride // tap.stride, 1)] * 2
        return graph.conv(maps, kernel.transpose(3, 2, 0, 1), self.offset, strides=strides)


def filter_terms(taps: Sequence[Tap], projection: Floats, offset: Floats) -> list[FilterTerm]:
    """The filter, cut into one term a tap. The last has the offset."""
    ends = np.cumsum([tap.size for tap in taps])
    return [
        FilterTerm(tap, projection[end - tap.size : end], offset * (end == ends[-1]))
        for tap, end in zip(taps, ends, strict=True)
    ]


def add_filter(graph: Graph, maps: dict[FilterTerm, str], stride: int) -> str:
    """The (N, D, h, w) sum of terms at `stride`, each given its maps, from coarse to fine."""
    total, last = "", 0
    for level in sorted({stride} | {max(term.tap.stride, stride) for term in maps}, reverse=True):
        if total:
            total = graph.enlarge(total, last / level)
        for term, own in maps.items():
            if max(term.tap.stride, stride) == level:
                filtered = term.add_convolution(graph, own, stride)
                total = graph.node("Add", filtered, total) if total else filtered
        last = level
    return total


def add_regressors(graph: Graph, scorer: RadialScorer, responses: str) -> tuple[str, str]:
    """Of (..., D) responses: the radial functions, and themselves with |x|² and 1."""
    # The runtime's own sum of squares is several times slower than this product.
    summing = np.tile([1.0, 0.0], (scorer.n_features, 1))
    squares = graph.node("MatMul", graph.node("Mul", responses, responses), summing)
    lifted = graph.node("Concat", responses, graph.node("Add", squares, [0.0, 1.0]), axis=-1)
    exponents = graph.node("MatMul", lifted, lift_centres(scorer.centres, -scorer.gamma))
    return graph.node("Exp", exponents), lifted


def add_outputs(graph: Graph, scorer: RadialScorer, radial: str, lifted: str) -> str:
    """The scorer's (..., outputs), from its regressors."""
    affine = np.vstack([scorer.linear, np.zeros_like(scorer.bias), scorer.bias])
    radial = graph.node("MatMul", radial, scorer.weights)
    return graph.node("Add", radial, graph.node("MatMul", lifted, affine))
