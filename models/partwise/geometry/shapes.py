"""The shape model of a class: its landmarks, and the frame, box and pose that they imply.

Landmarks are the labelled parts, followed by *learned* parts that the model adds so that even a
class of boxes has groups.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from partwise.arrays import Bools, Floats, Ints, Points, check_shapes, to_points, to_xy
from partwise.geometry.frames import Frames, fit_similarity, mirror, similarity_fitter
from partwise.geometry.symmetry import namings
from partwise.geometry.zeros import Zero

# The learned parts of an object that is framed by its box, as shares of the box about its centre:
# five beside labelled parts, and nine without.
BOX_CORNERS = 0.3 * np.array([0, -1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j])
BOX_GRID = np.concatenate([BOX_CORNERS, 0.3 * np.array([-1j, 1, 1j, -1])])
_SIDES = np.array([-1, -1j, 1, 1j])  # outwards from a box: left, top, right, bottom
_HARMONICS = np.arange(5)


def box_size(width: Floats, height: Floats) -> Floats:
    """About the longer side, but smooth where the sides trade places."""
    return ((width**4 + height**4) / 1.4) ** 0.25


@dataclass(frozen=True, eq=False)
class ShapeModel:
    """Where a class's landmarks lie in its frame.

    An `aligned` object takes its frame from its parts, by a similarity fit. Any other takes it from
    its box, with no angle, which suits boxes alone and solids that are seen from many sides.
    """

    labelled: int  # the number of labelled parts
    mean: Points  # (L,) the mean training view, at size 1
    aligned: bool
    any_angle: bool  # the class is learned at all angles
    tilt_deg: float  # how far either way it leans otherwise, or about each quarter turn of a box
    size_px: float  # the median training size
    outline: Floats  # (10,) Fourier series of the box's margin around the landmarks, by direction
    # For each part, the part that it becomes in a mirror; None if mirror images aren't learned.
    flip_idx: tuple[int, ...] | None = None
    two_handed: bool = False  # the mirror image is another shape, which gets a mirrored frame
    turn_idx: tuple[int, ...] | None = None  # of a symmetric class, as in `ObjectClass`
    zero: Zero | None = None  # what poses are measured from, if not the mean training view

    def __post_init__(self) -> None:
        learned = check_shapes(self, mean="L", outline="10")["L"] - self.labelled
        if self.labelled < 0 or learned < 3 or self.size_px <= 0:
            raise ValueError("a shape model has too few landmarks, or no size")
        if not self.aligned and learned not in (len(BOX_CORNERS), len(BOX_GRID)):
            raise ValueError("a shape model has the wrong number of learned parts for a box")
        if self.two_handed and sorted(self.flip_idx or ()) != list(range(self.labelled)):
            raise ValueError("a shape model's mirror pairs don't fit its parts")
        if (self.turn_idx and sorted(self.turn_idx) != list(range(self.labelled))) or (
            self.zero and len(self.zero.parts) != self.labelled
        ):
            raise ValueError("a shape model's symmetry or zero doesn't fit its parts")

    def frames(self, landmarks: Points) -> Frames:
        """The frames of (N, L) landmarks."""
        mirrored = np.zeros(len(landmarks), bool)
        if not self.aligned:
            centres, sides = self._upright_boxes(landmarks)
            return Frames(centres, box_size(sides.real, sides.imag) + 0j, mirrored)
        centres, axes, *mirror_fit = (landmarks[:, : self.labelled] @ self._similarity_fit).T
        if self.two_handed:  # both hands have one spread, so the closer fit has the longer axis
            mirrored = abs(mirror_fit[1]) > abs(axes)
            centres, axes = np.where(mirrored, mirror_fit, [centres, axes])
        return Frames(centres, axes, mirrored)

    def exchange_sides(self, values: np.ndarray, mirrored: Bools) -> np.ndarray:
        """(N, L or K, ...) values by landmark, with left and right exchanged in `mirrored` rows."""
        if not mirrored.any():
            return values
        exchanged = values.copy()
        exchanged[mirrored, : self.labelled] = values[mirrored][:, self.flip_idx or ()]
        return exchanged

    def boxes(self, landmarks: Points) -> Floats:
        """The (N, 4) boxes, as x, y, width and height, of (N, L) landmarks."""
        if not self.aligned:
            centres, sides = self._upright_boxes(landmarks)
            return np.concatenate([to_xy(centres - sides / 2), to_xy(sides)], axis=1)
        frames = self.frames(landmarks)
        margins = abs(frames.axes)[:, None] * (side_harmonics(frames) @ self.outline)
        reach = extents(landmarks) + margins
        return np.hstack([-reach[:, :2], np.maximum(reach[:, 2:] + reach[:, :2], 1)])

    def poses(self, landmarks: Points, parts: Points | None = None) -> Floats:
        """(N, 4) x, y, angle in degrees and scale. An aligned class needs only its parts.

        A declared zero follows the (N, K) `parts`, if they were measured apart from the landmarks.
        """
        if self.zero:
            parts = landmarks[:, : self.labelled] if parts is None else parts
            return self.zero.declared(self._at_zero.poses(landmarks), parts)
        frames = self.frames(landmarks)
        angles = np.angle(frames.axes, deg=True)
        if not self.aligned and self.labelled > 1:
            own = slice(self.labelled)
            angles = np.angle(fit_similarity(self.mean[own], landmarks[:, own])[1], deg=True)
        return np.column_stack([to_xy(frames.centres), angles, abs(frames.axes) / self.size_px])

    @cached_property
    def namings(self) -> Ints:
        """(order of symmetry, K) the orders of the parts that name an object equally well."""
        return namings(self.turn_idx, self.labelled)

    def upright_namings(self, landmarks: Points) -> Ints:
        """(N, K) the order of each object's parts in which its angle is nearest to 0."""
        angles = [self.poses(landmarks[:, order])[:, 2] for order in self.namings]
        return self.namings[np.abs(angles).argmin(axis=0)]

    def warp(self, landmarks: Points, matrices: Floats) -> Points:
        """(N, L) landmarks under (N, 2, 2) linear maps. Parts on a box follow the new box."""
        warped = to_points(to_xy(landmarks) @ matrices.transpose(0, 2, 1))
        if not self.aligned:
            sides = to_xy(self._upright_boxes(landmarks)[1])
            sides = np.linalg.norm(matrices * sides[:, None], axis=2)  # of the inscribed ellipse
            centres = warped[:, self.labelled, None]
            warped[:, self.labelled :] = centres + to_points(to_xy(self._grid) * sides[:, None])
        return warped

    @cached_property
    def _at_zero(self) -> "ShapeModel":
        assert self.zero
        mean = np.concatenate([self.zero.parts, self.mean[self.labelled :]])
        return replace(self, mean=mean, size_px=self.zero.size_px, zero=None)

    @property
    def _grid(self) -> Points:
        return BOX_GRID[: len(self.mean) - self.labelled]

    def _upright_boxes(self, landmarks: Points) -> tuple[Points, Points]:
        """Centres, and sides as width + i × height, by least squares on the learned parts."""
        centres, widths, heights = (landmarks[:, self.labelled :] @ self._box_fit).T
        return centres, np.maximum(widths.real, 1e-3) + 1j * np.maximum(heights.imag, 1e-3)

    @cached_property
    def _similarity_fit(self) -> Points:
        """From the parts to their centre and axis, and then to those of any other hand."""
        model = self.mean[: self.labelled]
        hands = [model, -model[self.flip_idx,].conj()] if self.two_handed else [model]
        return np.hstack([similarity_fitter(hand) for hand in hands])

    @cached_property
    def _box_fit(self) -> Floats:
        terms = np.column_stack([np.ones(len(self._grid)), to_xy(self._grid)])  # orthogonal
        return terms / (terms**2).sum(axis=0)


def extents(landmarks: Points) -> Floats:
    """(N, 4) how far the landmarks reach to the left, the top, the right and the bottom."""
    return (landmarks[:, :, None] * _SIDES.conj()).real.max(axis=1)


def side_harmonics(frames: Frames) -> Floats:
    """(N, 4, 10) Fourier terms of the direction of each side of a box, within the frame."""
    directions = mirror(_SIDES / frames.axes[:, None], frames.mirrored)
    phases = np.angle(directions)[..., None] * _HARMONICS
    return np.concatenate([np.cos(phases), np.sin(phases)], axis=2)


def spread_out(distances: Floats, count: int, least: float = 0.0) -> Ints:
    """Farthest-point sampling: up to `count` items from the first on, over `least` apart."""
    chosen, gap = [0], distances[0]
    while len(chosen) < count and gap.max() > least:
        chosen.append(int(gap.argmax()))
        gap = np.minimum(gap, distances[chosen[-1]])
    return np.array(chosen)
