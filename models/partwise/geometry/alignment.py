"""Learns a class's shape model from its labels, by Procrustes analysis."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from partwise.arrays import Bools, Floats, Ints, Points, Rows, to_points, to_xy
from partwise.data.dataset import Label, Visibility
from partwise.geometry.boxes import centres_of, lies_every_way
from partwise.geometry.frames import Frames, fit_similarity, procrustes_distance
from partwise.geometry.mirroring import mirror_image, other_handed
from partwise.geometry.shapes import (
    BOX_CORNERS,
    BOX_GRID,
    ShapeModel,
    box_size,
    extents,
    side_harmonics,
)

_MOST_DONORS = 200  # shapes that an unlabelled part is guessed from
_ASTRAY = 10  # times its box's size: a part this far away counts as unlabelled
_LEAST_SPAN = 0.02  # of the box's size: parts that are closer together give no frame
# Procrustes distances, as shares of a shape's spread.
_ONE_VIEW = 0.42  # labels that lie within this of their mean show one view, and can be aligned
_SYMMETRIC = 0.3  # a mean shape within this of its mirror image has no hand
_LEAST_HAND = 2  # objects that must face the other way, since one may be a slip
_LEAST_TILT_DEG, _MOST_TILT_DEG = 15.0, 60.0  # labels that lean further lie at every angle
_SOLID_TILT_DEG = 25.0  # at most: walking around a solid turns the best fit more than the object
_QUARTER_TILT_DEG = 30.0  # about each quarter turn of a box; the basis bridges the rest
_BROAD = 0.55  # of its length: a broader object gets learned parts across it too
_LEARNED_REACH = 0.22  # of its length, from an aligned object's centre to its learned parts


@dataclass(frozen=True, eq=False)
class Examples(Rows):
    """The labelled objects of a class that can be learned from, and their mirror images."""

    labels: Ints  # (N,) into the labels given, ascending
    centres: Points  # (N,) these three are the frames
    axes: Points
    mirrored: Bools
    shapes: Points  # (N, L) in each one's frame; unlabelled parts are guessed from like shapes
    visibility: Ints  # (N, L)

    @property
    def frames(self) -> Frames:
        return Frames(self.centres, self.axes, self.mirrored)


@dataclass(frozen=True, eq=False)
class _Labels(Rows):
    """N labels of K parts. A `mirrored` one is as it would be in the mirrored photo."""

    index: Ints
    mirrored: Bools
    boxes: Floats  # (N, 4)
    parts: Points  # (N, K)
    visibility: Ints  # (N, K)

    @property
    def known(self) -> Bools:
        return self.visibility > Visibility.UNLABELLED

    def box_frames(self) -> tuple[Points, Points]:
        return to_points(centres_of(self.boxes)), box_size(*self.boxes[:, 2:].T) + 0j

    def shapes_in(self, centres: Points, axes: Points) -> Points:
        return _fill((self.parts - centres[:, None]) / axes[:, None], self.known)

    def mirror_images(self, flip_idx: Sequence[int]) -> "_Labels":
        boxes = self.boxes.copy()
        boxes[:, 0] = -boxes[:, 0] - boxes[:, 2]
        parts, visibility = mirror_image(self.parts, flip_idx), self.visibility[:, list(flip_idx)]
        return _Labels(self.index, ~self.mirrored, boxes, parts, visibility)


def learn_shape_model(
    labels: Sequence[Label],
    flip_idx: tuple[int, ...],
    *,
    any_angle: bool = False,
    mirror: Literal["auto", "yes", "no"] = "no",
) -> tuple[ShapeModel, Examples]:
    """Align the labels of one class. `flip_idx` gives the mirror image of each part that counts.

    Without `any_angle`, the model covers the angles that the labels show.
    """
    given = _read(labels, len(flip_idx))
    shapes = given.shapes_in(*given.box_frames())
    spans = abs(shapes - shapes.sum(axis=1, keepdims=True) / max(len(flip_idx), 1)) * given.known
    usable = (given.known.sum(axis=1) > 1) & (spans.max(axis=1, initial=0) > _LEAST_SPAN)
    aligned, two_handed, mirrors, lean_deg = False, False, mirror == "yes", 0.0
    if usable.sum() >= len(labels) / 2:
        rows, shapes = given[usable], shapes[usable]
        mean = _mean_shape(shapes, rows.known)
        if mirror != "no":
            mean, flipped, two_handed, mirrors = _handedness(shapes, rows.known, flip_idx, mirrors)
            rows = _Labels.join([rows[~flipped], rows[flipped].mirror_images(flip_idx)])
            shapes = rows.shapes_in(*rows.box_frames())
        aligned = _typical_distance(mean, shapes, rows.known) < _ONE_VIEW
        angles = np.angle(fit_similarity(mean, shapes, rows.known)[1], deg=True)
        lean_deg = float(np.quantile(abs(angles), 0.9))
    if not aligned:
        rows, two_handed, mirrors = given, False, mirror == "yes"
    if mirrors and not two_handed:
        rows = _Labels.join([rows, rows.mirror_images(flip_idx)])
    rows = rows[np.argsort(rows.index, kind="stable")]

    if aligned:
        any_angle |= lean_deg > _MOST_TILT_DEG
        tilt_deg = min(max(lean_deg, _LEAST_TILT_DEG), _MOST_TILT_DEG)
        centres, axes, shapes = _frame_by_parts(mean, rows)
    else:
        tilt_deg = min(max(lean_deg, _LEAST_TILT_DEG), _SOLID_TILT_DEG)
        # The box of a turned object is only estimated, so quarter turns do all that they can.
        if len(flip_idx) < 2 and lies_every_way(rows.boxes[:, 2:]):
            any_angle = True
        elif any_angle:
            tilt_deg = _QUARTER_TILT_DEG
        centres, axes, shapes = _frame_by_boxes(rows)

    unmirrored = Frames(centres, axes, np.zeros(len(axes), bool))
    model = ShapeModel(
        labelled=len(flip_idx),
        mean=shapes.mean(axis=0).astype(np.complex64),
        aligned=aligned,
        any_angle=any_angle,
        tilt_deg=tilt_deg,
        size_px=float(np.median(abs(axes))),
        outline=_outline(unmirrored, shapes, rows.boxes),
        flip_idx=flip_idx if mirrors else None,
        two_handed=two_handed,
    )
    visibility = np.full(shapes.shape, Visibility.VISIBLE.value)
    visibility[:, : len(flip_idx)] = rows.visibility
    centres = np.where(rows.mirrored, -centres.conj(), centres)  # back in the real photo
    axes = np.where(rows.mirrored, axes.conj(), axes)
    return model, Examples(rows.index, centres, axes, rows.mirrored, shapes, visibility)


def _read(labels: Sequence[Label], count: int) -> _Labels:
    boxes = np.array([label.box_xywh for label in labels], float)
    boxes[:, 2:] = np.maximum(boxes[:, 2:], 1)
    rows = _Labels(
        np.arange(len(labels)),
        np.zeros(len(labels), bool),
        boxes,
        to_points(np.array([label.parts_xy[:count] for label in labels], float)),
        np.array([label.visibility[:count] for label in labels], np.int64),
    )
    # A slip, or a tool's -9999, would otherwise decide the shape and size of the whole class.
    centres, axes = rows.box_frames()
    astray = abs(rows.parts - centres[:, None]) > _ASTRAY * abs(axes)[:, None]
    rows.visibility[astray] = Visibility.UNLABELLED
    return rows


def _handedness(
    shapes: Points, known: Bools, flip_idx: tuple[int, ...], asked: bool
) -> tuple[Points, Bools, bool, bool]:
    """The mean shape, which shapes are of its other hand, whether the class has two hands, and
    whether its mirror images should be learned."""
    mean, plain = (_mean_shape(shapes, known),) * 2
    for _ in range(3):
        flipped = other_handed(mean, shapes, known, flip_idx)[:, None]
        folded = np.where(flipped, mirror_image(shapes, flip_idx), shapes)
        mean = _mean_shape(folded, np.where(flipped, known[:, flip_idx], known))
    asymmetry = procrustes_distance(mean, mirror_image(mean, flip_idx)[None])[0]
    if asymmetry > _SYMMETRIC and (asked or flipped.sum() >= _LEAST_HAND):
        return mean, flipped[:, 0], True, True
    # With no pair of parts, a symmetric shape says nothing of the object's own symmetry.
    paired = flip_idx != tuple(range(len(flip_idx)))
    return plain, np.zeros(len(shapes), bool), False, asked or (paired and asymmetry <= _SYMMETRIC)


def _typical_distance(mean: Points, shapes: Points, known: Bools) -> float:
    return float(np.quantile(procrustes_distance(mean, shapes, known), 0.75))


def _fill(shapes: Points, known: Bools) -> Points:
    """Guess each unlabelled part from the three most alike shapes that have it."""
    filled = np.where(known, shapes, 0)
    donors = np.argsort(-known.sum(axis=1), kind="stable")[:_MOST_DONORS]
    for row in np.flatnonzero(~known.all(axis=1)):
        both = known[row] & known[donors]
        apart = (abs(filled[row] - filled[donors]) ** 2 * both).sum(axis=1)
        alike = donors[np.argsort((apart + 1e-3) / (both.sum(axis=1) + 1e-3))]
        nearest = known[alike] & (known[alike].cumsum(axis=0) <= 3)
        guess = (filled[alike] * nearest).sum(axis=0) / np.maximum(nearest.sum(axis=0), 1)
        filled[row] = np.where(known[row], filled[row], guess)
    return filled


def _mean_shape(shapes: Points, known: Bools) -> Points:
    """Generalised Procrustes analysis. The mean ends up at the shapes' mean angle."""
    mean = shapes[known.sum(axis=1).argmax()]
    for _ in range(5):
        centres, axes = fit_similarity(mean, shapes, known)
        aligned = (shapes - centres[:, None]) * np.exp(-1j * np.angle(axes))[:, None]
        mean = (aligned * known).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
        mean -= mean.mean()
    return mean * np.exp(1j * np.angle(np.exp(1j * np.angle(axes)).sum()))


def _frame_by_boxes(rows: _Labels) -> tuple[Points, Points, Points]:
    """Centres, axes and (N, L) shapes, with the learned parts on each box."""
    centres, axes = rows.box_frames()
    grid = to_xy(BOX_CORNERS if rows.parts.size else BOX_GRID)
    learned = to_points(grid * rows.boxes[:, None, 2:]) / axes[:, None]
    return centres, axes, np.hstack([rows.shapes_in(centres, axes), learned])


def _frame_by_parts(mean: Points, rows: _Labels) -> tuple[Points, Points, Points]:
    """Centres, axes and (N, L) shapes. On average the frames have the boxes' centres and sizes."""
    centres, axes = fit_similarity(mean, rows.parts, rows.known)
    middle = to_xy((rows.box_frames()[0] - centres) / axes)
    length = 1.1 * np.median(rows.boxes[:, 2:].max(axis=1) / abs(axes))
    mean = (mean - to_points(np.median(middle, axis=0))) / length
    centres, axes = fit_similarity(mean, rows.parts, rows.known)

    along = np.exp(0.5j * np.angle(((mean - mean.mean()) ** 2).sum()))  # the principal axis
    breadth = np.quantile(rows.boxes[:, 2:].min(axis=1) / abs(axes), 0.1)
    across = [1j * breadth, -1j * breadth] if breadth > _BROAD else []
    learned = np.tile(_LEARNED_REACH * along * np.array([0, 1, -1, *across]), (len(axes), 1))
    return centres, axes, np.hstack([rows.shapes_in(centres, axes), learned])


def _outline(frames: Frames, shapes: Points, boxes: Floats) -> Floats:
    edges = np.hstack([-boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])
    margins = ((edges - extents(frames.to_photo(shapes))) / abs(frames.axes)[:, None]).ravel()
    terms = side_harmonics(frames).reshape(len(margins), -1)
    ridge = np.diag([1e-6] + [3.0] * (terms.shape[1] - 1))
    return np.linalg.solve(terms.T @ terms + ridge, terms.T @ margins)
