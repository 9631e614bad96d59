"""Non-maximum suppression in time linear in the number of candidates."""

from collections.abc import Iterator

import numpy as np

from partwise.arrays import Floats, Ints, Points

_BLOCK_PAIRS = 500_000  # compared at a time, which bounds the working memory
_FEW_BOXES = 64  # up to here, comparing every pair is quicker than sorting them into a grid


def intersecting_pairs(boxes_xywh: Floats) -> tuple[Ints, Ints, Floats]:
    """The pairs among (N, 4) boxes that intersect: the two rows, and the area that they share.

    Each pair comes in both orders, and each box with itself.
    """
    corners = boxes_xywh.T.copy()
    corners[2:] += corners[:2]
    return _intersections(corners)


def nearby_pairs(points: Points, radii: Floats) -> tuple[Ints, Ints]:
    """Pairs of (N,) points, in both orders, among which are all within either one's radius."""
    x, y = points.real, points.imag
    return _intersections(np.array([x - radii, y - radii, x + radii, y + radii]))[:2]


def suppress_pairs(first: Ints, second: Ints, scores: Floats) -> Ints:
    """The rows that no better, surviving row suppresses, best first.

    Row `first[i]` suppresses row `second[i]`.
    """
    victims = second[first.argsort(kind="stable")]
    bounds = [0, *np.bincount(first, minlength=len(scores)).cumsum().tolist()]
    alive, kept = np.ones(len(scores), bool), []
    for row in (-scores).argsort(kind="stable").tolist():
        if alive[row]:
            kept.append(row)
            alive[victims[bounds[row] : bounds[row + 1]]] = False
    return np.array(kept, np.intp)


def _intersections(corners: Floats) -> tuple[Ints, Ints, Floats]:
    """As `intersecting_pairs`, for the (4, N) left, top, right and bottom sides of boxes."""

    def among(first: Ints, second: Ints) -> tuple[Ints, Ints, Floats]:
        one, other = corners.take(first, axis=1), corners.take(second, axis=1)
        widths, heights = np.minimum(one[2:], other[2:]) - np.maximum(one[:2], other[:2])
        [meet] = (np.minimum(widths, heights) > 0).nonzero()
        return first[meet], second[meet], (widths * heights)[meet]

    if (count := corners.shape[1]) <= _FEW_BOXES:
        return among(*np.divmod(np.arange(count**2), count))
    blocks = (among(*pairs) for pairs in _pairs_in_grid(corners))
    first, second, areas = map(np.concatenate, zip(*blocks, strict=True))
    return first, second, areas


def _pairs_in_grid(corners: Floats) -> Iterator[tuple[Ints, Ints]]:
    """Blocks of the pairs of boxes that touch one cell of a grid. Each comes once in each order."""
    near, far = sides = corners.reshape(2, 2, -1)
    # With cells of the boxes' root-mean-square size, a box touches a few cells on average.
    cell = np.sqrt(np.square(far - near).mean(axis=1, keepdims=True)) + 1e-9
    (left, top), (right, bottom) = ((sides - near.min()) / cell).astype(int)
    rows, counts = _enumerate((right - left + 1) * (bottom - top + 1))
    across, down = np.divmod(counts, (bottom - top + 1)[rows])
    keys = (left[rows] + across) * (bottom.max() + 1) + top[rows] + down
    order = keys.argsort(kind="stable")
    # A pair may meet in several cells. It counts in the first of them, which is in the first column
    # of one of the two boxes, and in the first row of one.
    rows, keys, firsts = rows[order], keys[order], ((across == 0) + 2 * (down == 0))[order]
    starts = keys.searchsorted(keys)
    sizes = keys.searchsorted(keys, "right") - starts
    for block in np.array_split(np.arange(len(keys)), sizes.sum() // _BLOCK_PAIRS + 1):
        places, counts = _enumerate(sizes[block])
        entries = block[places]
        others = starts[entries] + counts
        [once] = (firsts[entries] | firsts[others] == 3).nonzero()
        yield rows[entries[once]], rows[others[once]]


def _enumerate(counts: Ints) -> tuple[Ints, Ints]:
    """Each row `counts` times over, and a count from 0 beside each run."""
    rows = np.arange(len(counts)).repeat(counts)
    return rows, np.arange(len(rows)) - (counts.cumsum() - counts).repeat(counts)
