"""Looks again at objects where the frame before says that they are, with no search."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from partwise.arrays import Points
from partwise.bases import Basis
from partwise.geometry.shapes import BOX_GRID, ShapeModel
from partwise.recognisers.framework.canvas import Canvas
from partwise.recognisers.framework.sizes import Range
from partwise.recognisers.parts.detector import ClassDetector, Findings, Instances
from partwise.results import FoundObject


def look_again(
    detector: ClassDetector,
    expected: Sequence[FoundObject],
    basis: Basis,
    canvas: Canvas,
    object_size: Range | None,
) -> Findings:
    """The second look at each expected object of the detector's class."""
    landmarks = np.concatenate([_landmarks(detector.shape, each) for each in expected])
    count = len(landmarks)
    candidates = Instances(
        np.zeros((count, 2), int),
        np.ones(count),
        landmarks,
        *np.zeros((3, count)),  # the look gives these
    )
    found = detector.examine(basis, canvas, candidates, 0)
    # A score is a geometric mean, a quarter of which is the search's. This leaves that share out.
    found = replace(found, scores=found.scores ** (4 / 3))
    # As after a search, or a track that slips onto a piece of its object would stay confident.
    size = canvas.width, canvas.height
    found = detector.discounted(found, detector.sizes.ranges(*size, object_size))
    return detector.findings((), found, canvas, size)


def _landmarks(shape: ShapeModel, found: FoundObject) -> Points:
    """(N, L) the labelled parts, then learned ones on the box. They fix the crop and no more.

    A turned box doesn't say which end is which, so it has a row for each way round.
    """
    x, y, width, height = found.box.xywh
    grid = np.resize(BOX_GRID, len(shape.mean) - shape.labelled)
    learned = complex(x + width / 2, y + height / 2) + grid.real * width + 1j * grid.imag * height
    parts = [[complex(part.x, part.y) for part in found.parts]]
    ways = found.turned_box.corners[shape.namings] if found.turned_box else parts
    return np.array([[*way, *learned] for way in ways], np.complex64)
