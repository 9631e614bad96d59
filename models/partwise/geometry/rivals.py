"""Other poses that could explain the parts that were found, if those were misnamed."""

from itertools import combinations, permutations

import numpy as np

from partwise.arrays import Points
from partwise.geometry.frames import Frames

_MOST_PARTS, _ANCHORS, _MOST_RIVALS = 12, 4, 6
_RESIZE = 0.2  # in logarithms: how far a rival's size may be from the size that was found
_NEAR = 0.1  # of that size: a part that lies farther from all that were found says nothing
# Of that distance, on average. Trying a rival is dear. Two parts fit any rival by design, so this
# drops none of a class that has up to four.
_WORST_MISFIT = 0.51


def rival_frames(own: Points, found: Points, *, mirrored: bool) -> Frames:
    """The few frames that best lay a class's (K,) parts on the (K,) found, under other names."""
    model, found = (-own.conj() if mirrored else own)[:_MOST_PARTS], found[:_MOST_PARTS]
    size = found.std() / (model.std() + 1e-9) + 1e-9  # a fit by name would shrink it
    pairs = model[np.array(list(permutations(range(len(model)), 2)))]
    anchors = found[np.array(list(combinations(range(min(len(model), _ANCHORS)), 2)))]
    axes = np.diff(anchors) / (np.diff(pairs).T + 1e-9)
    centres = anchors[:, :1] - axes * pairs[:, 0]
    resizes = abs(np.log(abs(axes) / size + 1e-9))
    likely = resizes < _RESIZE
    centres, axes = centres[likely], axes[likely]
    placed, near = centres[:, None] + axes[:, None] * model, _NEAR * size
    misfits = np.minimum(abs(placed[..., None] - found).min(axis=2), near).sum(axis=1)
    misfits[misfits > _WORST_MISFIT * near * len(model)] = np.inf
    misfits += near * resizes[likely]
    misfits[(abs(placed - found).max(axis=1) < near) & (not mirrored)] = np.inf  # no rival at all
    chosen: list[int] = []
    while len(chosen) < _MOST_RIVALS and np.isfinite(misfits).any():
        chosen.append(best := int(misfits.argmin()))
        misfits[abs(placed - placed[best]).max(axis=1) < near / 4] = np.inf
    return Frames(centres[chosen], axes[chosen], np.full(len(chosen), mirrored))


def flipped_frames(frame: Frames, edges: Points) -> Frames:
    """One frame, flipped about each principal axis of the (E,) edge points that lie in it."""
    middle = edges.mean()
    turns = np.exp(1j * np.angle(((edges - middle) ** 2).sum())) * np.array([1, -1])
    centres = frame.to_photo((middle - turns * middle.conjugate())[None])[0]
    return Frames(centres, -frame.axes * turns, np.ones(2, bool))
