"""Non-maximum suppression in time linear in the number of candidates."""

import numpy as np

from partwise.arrays import Floats, Ints, Points, to_xy

_BLOCK_PAIRS = 500_000  # compared at a time, which bounds the working memory


def intersecting_pairs(boxes_xywh: Floats) -> tuple[Ints, Ints, Floats]:
    """The pairs among (N, 4) boxes that intersect: the two rows, and the area that they share.

    Each pair comes in both orders, and each box with itself. Only boxes that touch one cell of a
    grid are compared.
    """
    near, far = boxes_xywh[:, :2], boxes_xywh[:, :2] + boxes_xywh[:, 2:]
    # With cells of the boxes' root-mean-square size, a box touches a few cells on average.
    cell = np.sqrt((boxes_xywh[:, 2:] ** 2).sum(axis=0) / max(len(near), 1)) + 1e-9
    first_cells, last_cells = ((np.array([near, far]) - near.min(initial=0)) // cell).astype(int)
    extents = last_cells - first_cells + 1
    rows, counts = _enumerate(extents.prod(axis=1))
    cells = first_cells[rows] + np.column_stack(np.divmod(counts, extents[rows, 1]))
    keys = cells[:, 0] * (last_cells.max(initial=0) + 1) + cells[:, 1]
    order = np.argsort(keys, kind="stable")
    rows, cells, keys = rows[order], cells[order], keys[order]

    starts, ends = np.searchsorted(keys, keys), np.searchsorted(keys, keys, "right")
    found = []
    for block in np.array_split(np.arange(len(keys)), (ends - starts).sum() // _BLOCK_PAIRS + 1):
        places, counts = _enumerate((ends - starts)[block])
        entries = block[places]
        first, second = rows[entries], rows[starts[entries] + counts]
        # A pair may meet in several cells. It counts in the first of them.
        once = (np.maximum(first_cells[first], first_cells[second]) == cells[entries]).all(axis=1)
        first, second = first[once], second[once]
        sides = np.minimum(far[first], far[second]) - np.maximum(near[first], near[second])
        meet = (sides > 0).all(axis=1)
        found.append((first[meet], second[meet], sides[meet].prod(axis=1)))
    first, second, areas = map(np.concatenate, zip(*found, strict=True))
    return first, second, areas


def suppress_pairs(first: Ints, second: Ints, scores: Floats) -> Ints:
    """The rows that no better, surviving row suppresses, best first.

    Row `first[i]` suppresses row `second[i]`.
    """
    order = np.argsort(first, kind="stable")
    victims, bounds = second[order], np.searchsorted(first[order], np.arange(len(scores) + 1))
    alive, kept = np.ones(len(scores), bool), []
    for row in np.argsort(-scores, kind="stable").tolist():
        if alive[row]:
            kept.append(row)
            alive[victims[bounds[row] : bounds[row + 1]]] = False
    return np.array(kept, np.intp)


def _enumerate(counts: Ints) -> tuple[Ints, Ints]:
    """Each row `counts` times over, and a count from 0 beside each run."""
    rows = np.repeat(np.arange(len(counts)), counts)
    return rows, np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]


def nearby_pairs(points: Points, radii: Floats) -> tuple[Ints, Ints]:
    """Pairs of (N,) points, in both orders, among which are all within either one's radius."""
    sides = np.column_stack([radii, radii]) * 2
    return intersecting_pairs(np.hstack([to_xy(points) - sides / 2, sides]))[:2]
