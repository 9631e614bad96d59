"""Whether a class's mirror image is the same class, and which parts then trade names."""

import re
from collections.abc import Sequence

import numpy as np

from partwise.arrays import Bools, Points
from partwise.geometry.frames import procrustes_distance

# "left" anywhere, or an L or an outer l, as in "l_foot", "wingL" and "LF_paw".
_LEFT = re.compile(r"left|Left|LEFT|(?<![A-Za-z])l|l$|L")
_RIGHT = {"left": "right", "Left": "Right", "LEFT": "RIGHT", "l": "r", "L": "R"}


def pair_by_name(parts: Sequence[str]) -> tuple[int, ...]:
    """For each part, the part whose name differs only in its side, or else itself."""
    index_of = {name: index for index, name in enumerate(parts)}
    flip_idx = list(range(len(parts)))
    for index, name in enumerate(parts):
        for side in _LEFT.finditer(name):
            other = index_of.get(name[: side.start()] + _RIGHT[side[0]] + name[side.end() :])
            if other is not None and (flip_idx[index], flip_idx[other]) == (index, other):
                flip_idx[index], flip_idx[other] = other, index
    return tuple(flip_idx)


def mirror_image(shapes: Points, flip_idx: Sequence[int]) -> Points:
    """(..., K) shapes as they would be labelled in a mirrored photo."""
    return -shapes[..., list(flip_idx)].conj()


def other_handed(mean: Points, shapes: Points, known: Bools, flip_idx: Sequence[int]) -> Bools:
    """Which of (N, K) shapes are nearer to the mirror image of `mean` than to `mean`."""
    distances = [
        procrustes_distance(m, shapes, known) for m in (mirror_image(mean, flip_idx), mean)
    ]
    return np.less(*distances)
