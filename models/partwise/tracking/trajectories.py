"""Places between and across frames: filling gaps, and smoothing."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, repeat

import numpy as np

from partwise.errors import OptionError
from partwise.results import Box, Detections, FoundObject, Pose

MAX_SMOOTHING = 99  # frames

TrackedFrame = tuple[int, Detections]  # a frame's number, and its objects


def fill(before: FoundObject, after: FoundObject, share: float) -> FoundObject:
    """The object `share` of the way between two sightings, marked as filled and as not seen."""
    between = blend([before, after], [1 - share, share], before)
    parts = tuple(replace(part, confidence=0.0, seen=False) for part in between.parts)
    return replace(
        between,
        confidence=0.0,
        parts=parts,
        pose_3d=None,
        visible_share=None,
        filled=True,
        doubts=(),
        looks_like=None,
    )


def smooth(frames: Iterable[TrackedFrame], window: int) -> Iterator[TrackedFrame]:
    """Average each track's places over `window` frames, an odd number, weighting the middle most.

    The window narrows evenly at a track's ends and at jumps, so steady motion is left as it is.
    """
    if not (1 <= window <= MAX_SMOOTHING and window % 2):
        raise OptionError(f"Smoothing takes an odd number of frames, up to {MAX_SMOOTHING}.")
    return _smoothed(frames, window // 2)


def _smoothed(frames: Iterable[TrackedFrame], half: int) -> Iterator[TrackedFrame]:
    recent = deque[TrackedFrame | None]([None] * 2 * half, maxlen=2 * half + 1)
    for frame in chain(frames, repeat(None, half)):
        recent.append(frame)
        if (middle := recent[half]) is None:
            continue
        by_track = [{o.track: o for o in each[1].objects} if each else {} for each in recent]
        objects = []
        for found in middle[1].objects:
            own = [each.get(found.track) for each in by_track]
            breaks = (abs(n - half) for n, o in enumerate(own) if not o or "jump" in o.doubts)
            reach = max(min(breaks, default=half + 1) - 1, 0)
            near = [each for each in own[half - reach : half + reach + 1] if each]
            objects.append(blend(near, np.bartlett(2 * reach + 3)[1:-1].tolist(), found))
        yield middle[0], replace(middle[1], objects=tuple(objects))


def blend(objects: Sequence[FoundObject], weights: list[float], like: FoundObject) -> FoundObject:
    """`like`, at the weighted mean of the objects' places."""
    rows = [
        (*o.box.xywh, o.pose.x, o.pose.y, o.pose.scale, *(v for p in o.parts for v in (p.x, p.y)))
        for o in objects
    ]
    mean = np.average(rows, axis=0, weights=weights).tolist()
    angles = np.array([each.pose.angle_deg for each in objects])
    if like.turned_size:  # its angle jumps by a half turn, or a square's by a quarter
        angles -= 90 * np.rint((angles - like.pose.angle_deg) / 90)
    turn = np.exp(1j * np.radians(angles)) @ np.array(weights)
    places = zip(like.parts, mean[7::2], mean[8::2], strict=True)
    return replace(
        like,
        box=Box(*mean[:4]),
        pose=Pose(mean[4], mean[5], float(np.angle(turn, deg=True)), mean[6]),
        parts=tuple(replace(part, x=x, y=y) for part, x, y in places),
    )
