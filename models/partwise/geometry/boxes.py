"""Upright boxes as arrays of x, y, width and height."""

import numpy as np

from partwise.arrays import Bools, Floats

_MIN_LOG_ASPECT = 0.1  # of a box that counts as wide or as tall


def centres_of(boxes_xywh: Floats) -> Floats:
    """(N, 4) boxes to their (N, 2) centres."""
    return boxes_xywh[:, :2] + boxes_xywh[:, 2:] / 2


def boxes_at(centres_xy: Floats, sizes: Floats) -> Floats:
    """(N, 4) boxes from their (N, 2) centres, and their widths and heights."""
    return np.hstack([centres_xy - sizes / 2, np.broadcast_to(sizes, centres_xy.shape)])


def lies_every_way(box_sides: Floats) -> bool:
    """Whether a class should be learned in quarter turns, from its boxes' (N, 2) width and height.

    It should if a tenth of the boxes are wide and a tenth are tall.
    """
    wide, tall = np.quantile(np.log(box_sides[:, 0] / box_sides[:, 1]), [0.9, 0.1])
    return bool(min(wide, -tall) > _MIN_LOG_ASPECT)


def overlap(first_xywh: Floats, second_xywh: Floats, *, of_first: bool = False) -> Floats:
    """(N, M) intersections over unions or, with `of_first`, over the first boxes' areas."""
    a, b = np.reshape(first_xywh, (-1, 1, 4)), np.reshape(second_xywh, (1, -1, 4))
    far = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:])
    shared = np.maximum(far - np.maximum(a[..., :2], b[..., :2]), 0).prod(axis=2)
    area = a[..., 2:].prod(axis=2)
    whole = area if of_first else area + b[..., 2:].prod(axis=2) - shared
    return shared / np.maximum(whole, 1e-9)


def suppress(clashes: Bools, scores: Floats, limit: int) -> list[int]:
    """The best `limit` items, best first, skipping any that (N, N) `clashes` with a better one."""
    alive = np.array(scores, np.float64)
    kept: list[int] = []
    while len(kept) < min(limit, len(alive)) and alive[best := int(alive.argmax())] > -np.inf:
        kept.append(best)
        alive[clashes[best]] = alive[best] = -np.inf
    return kept
