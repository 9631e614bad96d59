"""What is known of a followed object, and how likely a found object is to be it.

Points are x + iy. Distances are in lengths of the object, and costs are negative log-likelihoods.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from partwise.arrays import Floats, Pixels, Points, to_xy
from partwise.results import Box, FoundObject
from partwise.tracking.snapshots import Snapshot

_STEP_ERROR = 0.08  # of a prediction one frame ahead; it grows with the root of the frames
_MAX_SPEED = 20.0  # lengths a second, beyond a first length
_WEAK_REACH = 0.35  # a weak candidate counts only this near to where an object was expected
# An object that is this near to where another is expected may be that other. It is then taken only
# within a narrower reach, of a first length and a speed, since a gap is better than a swap.
_CONTESTED, _CONTESTED_REACH, _CONTESTED_SPEED = 0.5, 0.22, 1.5
_SAME_PLACE = 0.2  # two candidates whose centres are nearer are one object
_COLOUR_ERROR, _SCALE_ERROR, _MAX_LOOKS_COST = 10.0, 0.08, 4.0  # grey levels, and log scale
_NEAR, _PRIORITY = 1.5, 20.0  # this near, a track that has a number wins over one that has none
_VELOCITY_RATE, _LOOKS_RATE = 0.3, 0.1  # of the running means
_IMPOSSIBLE = 1e6
_CORNERS = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j]) / 2


@dataclass(frozen=True, eq=False)
class Candidate:
    """An object that was found in this frame, and may be any track's."""

    found: FoundObject
    colours: Floats  # (P, 3) on its body
    strong: bool  # it reaches the model's threshold


@dataclass(eq=False)
class Track:
    """One followed object. It has no `number` until it is believed."""

    last: FoundObject
    frame: int  # in which it was last found
    strong_frame: int  # and last reached the threshold
    number: int | None = None
    velocity: complex = 0j  # pixels a frame
    colours: Floats | None = None
    log_scale: float = 0.0
    frames_found: int = 0
    confidence_sum: float = 0.0
    seen: Snapshot | None = None  # the pixels in which `last` was found
    _expected: tuple[int, FoundObject] | None = None  # a frame asks for it several times

    def expected(self, frame: int, max_gap: int) -> FoundObject:
        """Where it would be, at its last speed. Once it is lost, its speed says nothing."""
        if not 0 < (gap := frame - self.frame) <= max_gap:
            return self.last
        if not self._expected or self._expected[0] != frame:
            self._expected = frame, shifted(self.last, self.velocity * gap)
        return self._expected[1]

    def update(self, candidate: Candidate, frame: int, *, steady: bool, alone: bool) -> None:
        """Its speed is learned only from a `steady` step, and its looks only while `alone`."""
        found = candidate.found
        if not steady:
            self.velocity = 0j
        elif frame > self.frame:
            step = (centre(found) - centre(self.last)) / (frame - self.frame)
            self.velocity += max(_VELOCITY_RATE, 1 / max(self.frames_found, 1)) * (
                step - self.velocity
            )
        if self.colours is None:
            self.colours, self.log_scale = candidate.colours, math.log(found.pose.scale)
        elif alone:
            self.colours = self.colours + _LOOKS_RATE * (candidate.colours - self.colours)
            self.log_scale += _LOOKS_RATE * (math.log(found.pose.scale) - self.log_scale)
        self.last, self.frame = found, frame
        self.strong_frame = frame if candidate.strong else self.strong_frame
        self.frames_found += 1
        self.confidence_sum += found.confidence


def assign(
    tracks: Sequence[Track], candidates: Sequence[Candidate], frame: int, fps: float, max_gap: int
) -> dict[Track, Candidate]:
    """The likeliest pairing, by motion, pose and looks. Either side may have some left over."""
    costs = np.full((len(tracks), len(candidates)), _IMPOSSIBLE)
    names = np.array([each.found.class_name for each in candidates])
    predicted = [track.expected(frame, max_gap) for track in tracks]
    live = np.array([bool(t.number) and frame - t.frame <= max_gap for t in tracks], bool)
    claims = separations(predicted, [each.found for each in candidates]) < _CONTESTED
    claims &= live[:, None]
    contested = claims.sum(axis=0) > claims
    for name in set(names) & {track.last.class_name for track in tracks}:
        columns = np.flatnonzero(names == name)
        own = [candidates[column] for column in columns.tolist()]
        points = np.array([outline(each.found) for each in own])
        colours = np.array([each.colours for each in own])
        confidences, scales, strong = np.array(
            [(each.found.confidence, each.found.pose.scale, each.strong) for each in own]
        ).T
        for row, track in enumerate(tracks):
            if track.last.class_name != name:
                continue
            gap, expected = frame - track.frame, predicted[row]
            distances = abs(points - outline(expected)).mean(axis=1) / length(expected)
            # Student's t, since animals start and stop, and the lost may be anywhere.
            spread = _STEP_ERROR * math.sqrt(gap) if gap <= max_gap else 1
            cost = 2 * math.log(spread) + 2 * np.log1p((distances / spread) ** 2)
            cost -= (
                _PRIORITY * (distances < _NEAR) * bool(track.number)
                + np.log(confidences + 1e-3) / 2
            )
            if track.colours is not None:
                looks = abs(colours - track.colours).mean(axis=(1, 2)) / _COLOUR_ERROR
                looks += abs(np.log(scales) - track.log_scale) / _SCALE_ERROR
                cost += np.minimum(looks, _MAX_LOOKS_COST)
            reach = 1 + _MAX_SPEED * gap / fps if gap <= max_gap else math.inf
            reach = reach if track.number else 1
            weak_reach = _WEAK_REACH if gap <= max_gap else 0
            possible = distances < np.where(strong, reach, weak_reach)
            narrow = _CONTESTED_REACH + _CONTESTED_SPEED * gap / fps
            possible &= ~contested[row, columns] | (distances < narrow) | (gap > max_gap)
            costs[row, columns[possible]] = cost[possible]
    return {
        tracks[row]: candidates[column]
        for row, column in zip(*linear_sum_assignment(costs), strict=True)
        if costs[row, column] < _IMPOSSIBLE
    }


def merge(followed: Sequence[FoundObject], searched: Sequence[FoundObject]) -> list[FoundObject]:
    """Both lists, less the weaker wherever each has the same object."""
    if not followed or not searched:
        return [*followed, *searched]
    same = separations(followed, searched) < _SAME_PLACE
    ahead = np.subtract.outer(*([o.confidence for o in each] for each in (followed, searched))) >= 0
    beaten = np.concatenate([np.any(same & ~ahead, axis=1), np.any(same & ahead, axis=0)])
    return [each for each, lost in zip((*followed, *searched), beaten, strict=True) if not lost]


def separations(first: Sequence[FoundObject], second: Sequence[FoundObject]) -> Floats:
    """(N, M) distances between centres; infinite between classes, and from an object to itself."""
    both = first, second
    apart = abs(np.subtract.outer(*(np.array([centre(o) for o in each]) for each in both)))
    apart = apart / np.maximum.outer(*(np.array([length(o) for o in each]) for each in both))
    names = [np.array([o.class_name for o in each], str) for each in both]
    apart[names[0][:, None] != names[1]] = np.inf
    if first is second:
        np.fill_diagonal(apart, np.inf)
    return apart


def colours_of(found: FoundObject, pixels: Pixels) -> Floats:
    """(P, 3) mean colours on the way from its centre to each part, or to its box's corners."""
    middle, reach = centre(found), np.array([[0.25], [0.6]])
    points = (middle + reach * (outline(found) - middle)).reshape(-1, 1)
    places = to_xy(points + 0.06 * length(found) * _CORNERS).astype(np.float32)
    patches = cv2.remap(pixels, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(patches.mean(axis=1))


def centre(found: FoundObject) -> complex:
    return complex(found.pose.x, found.pose.y)


def length(found: FoundObject) -> float:
    return max(found.box.width, found.box.height, 1.0)


def outline(found: FoundObject) -> Points:
    """Its parts, or its box's corners if it has none."""
    if found.parts:
        return np.array([complex(part.x, part.y) for part in found.parts])
    return centre(found) + _CORNERS.real * found.box.width + 1j * _CORNERS.imag * found.box.height


def shifted(found: FoundObject, step: complex) -> FoundObject:
    box, pose, x, y = found.box, found.pose, step.real, step.imag
    return replace(
        found,
        box=Box(box.x + x, box.y + y, box.width, box.height),
        pose=replace(pose, x=pose.x + x, y=pose.y + y),
        parts=tuple(replace(part, x=part.x + x, y=part.y + y) for part in found.parts),
    )
