"""Sub-pixel places for a rigid, flat class, from its edges in the photo's own pixels.

The whole template is fitted first, which gives the pose. Each part is then fitted by itself, so one
that is out of place is reported where it is.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from partwise.arrays import Bools, Floats, Ints, Points, Rows, check_shapes
from partwise.geometry.edges import (
    ON_EDGE_PX,
    Edges,
    Round,
    displacements,
    fit_warps,
    match_map,
    profiles,
    smoothed,
)
from partwise.geometry.frames import Frames
from partwise.geometry.rivals import flipped_frames, rival_frames
from partwise.geometry.shapes import ShapeModel
from partwise.recognisers.framework.canvas import Canvas, middle
from partwise.recognisers.parts.second_look import crop_frames

_BATCH = 16
_SIMILAR, _FLAT = (0.1,) * 4 + (1e6,) * 6, (0.1,) * 4 + (0.5,) * 6
_SHIFT_AND_SIZE = 0.3, 0.3, 1.0, 1e6  # a hole of another diameter still has a centre
_PART_ROUNDS: list[Round] = [(reach, _SHIFT_AND_SIZE) for reach in (2, 1, 1)]
_CONTRAST_REACH = 3
_SURE = 0.9  # how often the edges are taken to be right about a part


@dataclass(frozen=True, eq=False)
class Measurements(Rows):
    """What a template makes of N objects, in the photo. Where it doesn't fit, nothing moves."""

    fitted: Bools  # (N,)
    support: Floats  # (N,) the share of the template's edges that was found
    landmarks: Points  # (N, L) where a flawless object would have them, which gives its pose
    parts: Points  # (N, K) where they are
    shown: Bools  # (N, K) the part's own edges were found
    missing: Bools  # (N, K) they are nowhere near, though they nearly always show

    def correct(self, chances: Floats) -> Floats:
        """The (N, K) chances that the parts show, once their edges have been heard."""
        return chances.clip(_SURE * self.shown, 1 - _SURE * self.missing)


@dataclass(frozen=True, eq=False)
class Template:
    """The edges that every object of a class shows. Points are in the class's frame."""

    object_px: float  # the length at which objects are measured
    points: Points  # (E,)
    slopes: Points  # (E,) grey levels a pixel, at `object_px`
    landmarks: Points  # (L,)
    part_points: Points  # (K, P) each part's own edges, from the part
    part_slopes: Points  # (K, P) padded with 0; all 0 for a part that has no edges of its own
    part_reach: Ints  # (K,) how far each is sought, in pixels at `object_px`
    dependable: Bools  # (K,) its edges were found wherever it was labelled as visible
    # What the labels add to x and y: -0.5 where they count from the first pixel's centre, as
    # OpenCV does. Answers follow the labels.
    label_shift: float = 0.0
    # Shares of the edges that must be found: for the template to fit, for the object to count as
    # uncovered, and for a part to show. With under `min_trace`, a part is missing.
    min_support: float = 0.5
    min_uncovered: float = 0.75
    min_part_support: float = 0.75
    min_trace: float = 0.4
    min_turning_gain: float = 0.15  # in that share, for an object to be turned round
    # Under this share, other poses are tried. One that fits well wins by a smaller gain.
    max_rivalled: float = 0.92
    min_rival_support: float = 0.8
    min_rival_gain: float = 0.05
    one_sided: bool = False  # an object that fits better in a mirror keeps only `mirrored_score`
    mirrored_score: float = 0.25
    max_correction: float = 0.08  # of the object's size: the most that a fit may move its landmarks
    # A part that the second look saw this far from its usual place stays there, if its edges fail.
    min_deviation: float = 0.03

    def __post_init__(self) -> None:
        sizes = check_shapes(
            self,
            points="E",
            slopes="E",
            landmarks="L",
            part_points="K P",
            part_slopes="K P",
            part_reach="K",
            dependable="K",
        )
        if not (16 <= self.object_px <= 512 and 0 < sizes["E"] <= 4096 and 0 < sizes["P"] <= 256):
            raise ValueError("a template's size is out of range")
        if abs(self.points).max() > 1 or not np.isin(self.part_reach, range(65)).all():
            raise ValueError("a template reaches too far")

    def __call__(self, canvas: Canvas, shape: ShapeModel, landmarks: Points) -> Measurements:
        """Measure the objects that the second look found at (N, L) `landmarks`."""
        batches = []
        for start in range(0, len(landmarks), _BATCH):
            own = landmarks[start : start + _BATCH]
            frames = shape.frames(own)
            images = smoothed(crop_frames(canvas, frames, self.object_px, self.side))
            found = self.read(images, shape.exchange_sides(frames.from_photo(own), frames.mirrored))
            shift = self.label_shift * (1 + 1j) * found.fitted
            batches.append(_in_photo(found, replace(frames, centres=frames.centres + shift), shape))
        return Measurements.join(batches)

    def righted(
        self, canvas: Canvas, shape: ShapeModel, landmarks: Points
    ) -> tuple[Measurements, Ints]:
        """As a call, but an object that was taken the wrong way round is turned.

        That happens to a nearly symmetric class. Also gives the (N, K) order of the given parts.
        """
        found, count = self(canvas, shape, landmarks), shape.labelled
        orders = np.tile(np.arange(count), (len(landmarks), 1))
        if shape.turn_idx and not shape.any_angle:  # it looks the same every way round
            return found, orders
        wanted = np.minimum(
            self._clearly_more(found.support), found.support + self.min_turning_gain
        )
        for row in np.flatnonzero(found.support < self.max_rivalled).tolist():
            parts = found.parts[row]
            frames = rival_frames(self.landmarks[:count], parts, mirrored=False)
            if not len(frames.axes):
                continue
            rivals = self(canvas, shape, frames.to_photo(self.landmarks[None]))
            best = (rivals.support * rivals.fitted).argmax()
            if rivals.fitted[best] and rivals.support[best] > wanted[row]:
                orders[row] = abs(rivals.parts[best, :, None] - parts).argmin(axis=1)
                for values, new in zip(vars(found).values(), vars(rivals).values(), strict=True):
                    values[row] = new[best]
        return found, orders

    def are_mirrored(
        self, canvas: Canvas, shape: ShapeModel, landmarks: Points, support: Floats
    ) -> Bools:
        """(N,) which objects lie on their backs, given the `support` that they have face up."""
        mirrored, wanted = np.zeros(len(support), bool), self._clearly_more(support)
        own = self.landmarks[: shape.labelled]
        for row in np.flatnonzero((support < self.max_rivalled) & self.one_sided).tolist():
            by_parts = rival_frames(own, landmarks[row, : len(own)], mirrored=True)
            by_outline = flipped_frames(shape.frames(landmarks[[row]]), self.points)
            frames = Frames.join([by_parts, by_outline])
            crops = smoothed(crop_frames(canvas, frames, self.object_px, self.side))
            _, left, _ = self.align(crops)
            mirrored[row] = (abs(left) < ON_EDGE_PX).mean(axis=1).max() > wanted[row]
        return mirrored

    def _clearly_more(self, support: Floats) -> Floats:
        return np.maximum(support + self.min_rival_gain, self.min_rival_support)

    def read(self, images: Floats, rough: Points) -> Measurements:
        """Measure upright crops, whose (N, L) landmarks are roughly known. All is in the frame."""
        warps, left, contrast = self.align(images)
        support = (abs(left) < ON_EDGE_PX).mean(axis=1)
        landmarks = self.landmarks + displacements(warps, self.landmarks) / self.object_px
        fitted = support >= self.min_support
        fitted &= np.median(abs(landmarks - rough), axis=1) < self.max_correction

        count = len(self.part_points)
        usual, rough_parts = landmarks[:, :count], rough[:, :count]
        own = self.landmarks[:count, None] + self.part_points
        offsets = own + displacements(warps[:, None], own) / self.object_px - usual[..., None]
        parts, shares = self.fit_parts(images, usual, offsets, contrast)
        # On a covered object, a look-alike nearby may belong to whatever covers it.
        uncovered = fitted & (support >= self.min_uncovered)
        astray = uncovered[:, None] & (shares < self.min_part_support) & (self.part_reach > 0)
        if len(rows := np.flatnonzero(astray.any(axis=1))):
            starts = usual.copy()
            for row, part in np.argwhere(astray).tolist():
                starts[row, part] += self._seek(images[row], part, usual[row, part], contrast[row])
            again = self.fit_parts(images[rows], starts[rows], offsets[rows], contrast[rows])
            for values, new in zip((parts, shares), again, strict=True):
                values[rows] = np.where(astray[rows], new, values[rows])

        shown = fitted[:, None] & (shares >= self.min_part_support)
        missing = astray & (shares < self.min_trace) & self.dependable
        deviates = (abs(rough_parts - usual) > self.min_deviation) & uncovered[:, None] & ~missing
        parts = np.where(shown, parts, np.where(deviates | ~fitted[:, None], rough_parts, usual))
        return Measurements(
            fitted, support, np.where(fitted[:, None], landmarks, rough), parts, shown, missing
        )

    def align(self, images: Floats) -> tuple[Points, Floats, Floats]:
        """(N, 5) warps in pixels, the (N, E) distances that remain, and each crop's contrast."""
        shape = len(images), 1, len(self.points)
        edges = Edges(
            np.broadcast_to(self.in_crop(self.points), shape), np.broadcast_to(self.slopes, shape)
        )
        steepest = profiles(images, edges[:, 0], _CONTRAST_REACH).max(axis=2)  # type: ignore[index]
        contrast = np.maximum(np.median(steepest, axis=1), 0.1)
        far = max(round(0.05 * self.object_px), 4)
        rounds = [(far, _SIMILAR), (far // 2 + 1, _SIMILAR), (2, _FLAT), (1, _FLAT)]
        warps, left = fit_warps(images, edges, self.points, contrast, rounds)
        return warps[:, 0], left[:, 0], contrast

    def in_crop(self, points: Points) -> Points:
        return middle(self.side) + self.object_px * points

    @cached_property
    def side(self) -> int:
        return crop_side(self.object_px)

    def fit_parts(
        self, images: Floats, starts: Points, offsets: Points, contrast: Floats
    ) -> tuple[Points, Floats]:
        """(N, K) places from `starts`, and the share of each part's edges that was found."""
        own = self.part_slopes != 0
        edges = Edges(
            self.in_crop(starts[..., None] + offsets),
            np.broadcast_to(self.part_slopes, offsets.shape),
        )
        terms = self.part_points / (abs(self.part_points).max(axis=1, keepdims=True) + 1e-9)
        warps, left = fit_warps(images, edges, terms, contrast, _PART_ROUNDS)
        found = ((abs(left) < ON_EDGE_PX) & own).sum(axis=2)
        return starts + warps[..., 0] / self.object_px, found / np.maximum(own.sum(axis=1), 1)

    def part_matches(
        self, image: Floats, part: int, place: complex, contrast: float, reach: int
    ) -> tuple[Points, Floats]:
        """The shifts within `reach` pixels of `place`, and how well the part matches at each."""
        own = Edges(self.in_crop(place + self.part_points[part]), self.part_slopes[part])
        steps = np.arange(-reach, reach + 1)
        shifts = steps + 1j * steps[:, None]
        near = abs(shifts) <= reach
        return shifts[near], match_map(image, own[own.slopes != 0], contrast, reach)[near]

    def _seek(self, image: Floats, part: int, place: complex, contrast: float) -> complex:
        shifts, scores = self.part_matches(image, part, place, contrast, self.part_reach[part])
        return shifts[scores.argmax()] / self.object_px


def crop_side(object_px: float) -> int:
    return round(1.5 * object_px)


def _in_photo(found: Measurements, frames: Frames, shape: ShapeModel) -> Measurements:
    columns = frames.to_photo(found.landmarks), frames.to_photo(found.parts), found.shown
    exchanged = (shape.exchange_sides(each, frames.mirrored) for each in (*columns, found.missing))
    return Measurements(found.fitted, found.support, *exchanged)
