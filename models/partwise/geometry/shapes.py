"""The shape of a class: its landmarks, and the frame, box and pose that they imply.

Landmarks are the labelled parts followed by the model's own. A *frame* is a centre and an axis,
both complex: the axis's length is the object's size, and its argument the object's angle.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from partwise.arrays import Bools, Floats, Ints, Points, check_shapes, to_points, to_xy
from partwise.data.dataset import Label, Visibility
from partwise.geometry.boxes import centres_of, lies_every_way

# The model's own parts on an object that stays upright, as shares of its box about the centre.
_CORNERS = 0.3 * np.array([0, -1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j])
_GRID = np.concatenate([_CORNERS, 0.3 * np.array([-1j, 1, 1j, -1])])
_SIDES = np.array([-1, -1j, 1, 1j])  # outwards from a box: left, top, right, bottom
_HARMONICS = np.arange(5)
_MOST_COMPARED = 200  # shapes that an unlabelled part is guessed from
_ASTRAY = 10  # times its box's size: a part this far away counts as unlabelled


def fit_similarity(
    model: Points,
    seen: Points,
    weights: Floats | Bools | None = None,
    hold: Callable[[Points], Points] | None = None,
) -> tuple[Points, Points]:
    """The centre and axis that bring centre + axis × `model` closest to `seen`.

    Points run along the last axis. `hold` may bring the axis within limits.
    """
    weights = np.ones(model.shape[-1], np.float32) if weights is None else weights
    weights = weights / weights.sum(axis=-1, keepdims=True)
    model_mean, seen_mean = (weights * model).sum(axis=-1), (weights * seen).sum(axis=-1)
    spread = model - model_mean[..., None]
    weighted = weights * spread.conj()
    axis = (weighted * seen).sum(axis=-1) / ((weighted * spread).real.sum(axis=-1) + 1e-12)
    axis = hold(axis) if hold else axis
    return seen_mean - axis * model_mean, axis


def box_size(width: Floats, height: Floats) -> Floats:
    """About the longer side, but smooth where the sides trade places."""
    return ((width**4 + height**4) / 1.4) ** 0.25


@dataclass(frozen=True, eq=False)
class ShapeModel:
    """Where a class's landmarks lie in its frame.

    Instances that `turn` take their frame from their parts. The others take it from their box, with
    no angle, which also suits objects that are seen from many sides.
    """

    labelled: int  # the number of labelled parts
    mean: Points  # (L,) the mean training view, at size 1
    turns: bool
    quarter_turns: bool  # the boxes lie every way, though no parts tell the angle
    tilt_deg: float  # how far either way an object that doesn't turn may lean
    size_px: float  # the median training size
    outline: Floats  # (10,) Fourier series of the box's margin around the landmarks, by direction

    def __post_init__(self) -> None:
        landmarks = check_shapes(self, mean="L", outline="10")["L"]
        own = landmarks - self.labelled
        if self.labelled < 0 or own < 3 or self.size_px <= 0:
            raise ValueError("a shape model has too few landmarks, or no size")
        if not self.turns and own not in (len(_CORNERS), len(_GRID)):
            raise ValueError("an upright shape model has the wrong number of parts of its own")

    def frames(self, landmarks: Points) -> tuple[Points, Points]:
        """The (N,) centres and axes of (N, L) landmarks."""
        if self.turns:
            return fit_similarity(self.mean[: self.labelled], landmarks[:, : self.labelled])
        centres, sides = self._upright_boxes(landmarks)
        return centres, box_size(sides.real, sides.imag) + 0j

    def boxes(self, landmarks: Points) -> Floats:
        """The (N, 4) boxes, as x, y, width and height, of (N, L) landmarks."""
        if not self.turns:
            centres, sides = self._upright_boxes(landmarks)
            return np.concatenate([to_xy(centres - sides / 2), to_xy(sides)], axis=1)
        axes = self.frames(landmarks)[1]
        reach = _reach(landmarks) + abs(axes)[:, None] * (_harmonics(axes) @ self.outline)
        return np.hstack([-reach[:, :2], np.maximum(reach[:, 2:] + reach[:, :2], 1)])

    def poses(self, landmarks: Points) -> Floats:
        """(N, 4) x, y, angle in degrees and scale, against the mean training view."""
        centres, axes = self.frames(landmarks)
        angles = np.angle(axes, deg=True)
        if not self.turns and self.labelled > 1:
            parts = slice(self.labelled)
            angles = np.angle(fit_similarity(self.mean[parts], landmarks[:, parts])[1], deg=True)
        return np.column_stack([to_xy(centres), angles, abs(axes) / self.size_px])

    def warp(self, landmarks: Points, matrices: Floats) -> Points:
        """(N, L) landmarks under (N, 2, 2) linear maps. Parts on a box follow the new box."""
        warped = to_points(to_xy(landmarks) @ matrices.transpose(0, 2, 1))
        if not self.turns:
            sides = to_xy(self._upright_boxes(landmarks)[1])
            # A small turn may grow a box or shrink it, so the high norm leaves it nearly as it was.
            sides = np.linalg.norm(matrices * sides[:, None], ord=6, axis=2)
            centres = warped[:, self.labelled, None]
            warped[:, self.labelled :] = centres + to_points(to_xy(self._own) * sides[:, None])
        return warped

    @property
    def _own(self) -> Points:
        return _GRID[: len(self.mean) - self.labelled]

    def _upright_boxes(self, landmarks: Points) -> tuple[Points, Points]:
        """Centres, and sides as width + i × height, by least squares on the model's own parts."""
        centres, widths, heights = (landmarks[:, self.labelled :] @ self._box_fit).T
        return centres, np.maximum(widths.real, 1e-3) + 1j * np.maximum(heights.imag, 1e-3)

    @cached_property
    def _box_fit(self) -> Floats:
        terms = np.column_stack([np.ones(len(self._own)), to_xy(self._own)])  # orthogonal
        return terms / (terms**2).sum(axis=0)


@dataclass(frozen=True, eq=False)
class Examples:
    """The labelled objects of a class that can be learned from."""

    index: Ints  # (N,) into the labels given
    centres: Points  # (N,)
    axes: Points  # (N,)
    shapes: Points  # (N, L) in each one's frame; unlabelled parts are guessed from like shapes
    visibility: Ints  # (N, L)


def learn_shape_model(labels: Sequence[Label], labelled: int) -> tuple[ShapeModel, Examples]:
    """Align the labels of one class, of which the first `labelled` parts count."""
    parts = to_points(np.array([label.parts_xy[:labelled] for label in labels], float))
    visibility = np.array([label.visibility[:labelled] for label in labels], np.int64)
    boxes = np.array([label.box_xywh for label in labels], float)
    sides = np.maximum(boxes[:, 2:], 1)
    centres, axes = to_points(boxes[:, :2] + sides / 2), box_size(*sides.T) + 0j
    # A slip, or a tool's -9999, would otherwise decide the shape and size of the whole class.
    visibility[abs(parts - centres[:, None]) > _ASTRAY * abs(axes)[:, None]] = Visibility.UNLABELLED
    known = visibility > 0
    shapes = _fill((parts - centres[:, None]) / axes[:, None], known)

    spans = np.where(known, abs(shapes - shapes.mean(axis=1, keepdims=True) if labelled else 0), 0)
    index = np.flatnonzero((known.sum(axis=1) > 1) & (spans.max(axis=1, initial=0) > 0.02))
    turns, tilt_deg = False, 15.0
    if len(index) >= max(3, len(labels) / 2):
        mean = _mean_shape(shapes[index], known[index])
        turns, tilt_deg = _turning(mean, shapes[index], known[index])
    if turns:
        mean, centres, axes = _framed_by_parts(mean, parts[index], known[index], boxes[index])
        shapes = _fill((parts[index] - centres[:, None]) / axes[:, None], known[index])
        own = np.tile(_along_body(mean, sides[index] / abs(axes)[:, None]), (len(index), 1))
    else:
        index = np.arange(len(labels))
        shares = to_xy(_CORNERS if labelled else _GRID)
        own = to_points(shares * sides[:, None]) / axes[:, None]
    shapes = np.hstack([shapes, own])
    visibility = np.hstack([visibility[index], np.full(own.shape, Visibility.VISIBLE.value)])
    shape = ShapeModel(
        labelled=labelled,
        mean=shapes.mean(axis=0).astype(np.complex64),
        turns=turns,
        quarter_turns=labelled < 2 and lies_every_way(sides),
        tilt_deg=tilt_deg,
        size_px=float(np.median(abs(axes))),
        outline=_outline(centres[:, None] + axes[:, None] * shapes, axes, boxes[index]),
    )
    return shape, Examples(index, centres, axes, shapes, visibility)


def spread_out(distances: Floats, count: int, least: float = 0.0) -> Ints:
    """Up to `count` items, from the first on, each the farthest from those before it."""
    chosen, gap = [0], distances[0]
    while len(chosen) < count and gap.max() > least:
        chosen.append(int(gap.argmax()))
        gap = np.minimum(gap, distances[chosen[-1]])
    return np.array(chosen)


def _fill(shapes: Points, known: Bools) -> Points:
    """Guess each unlabelled part from the three most alike shapes that have it."""
    filled = np.where(known, shapes, 0)
    unlikeness = np.zeros((len(shapes), len(shapes)))
    for row in np.flatnonzero(~known.all(axis=1)):
        both = known[row] & known
        apart = (abs(filled[row] - filled) ** 2 * both).sum(axis=1)
        unlikeness[row] = (apart + 1e-3) / (both.sum(axis=1) + 1e-3)
    for part in np.flatnonzero(~known.all(axis=0) & known.any(axis=0)):
        donors, needy = np.flatnonzero(known[:, part])[:_MOST_COMPARED], ~known[:, part]
        nearest = np.argsort(unlikeness[np.ix_(needy, donors)], axis=1)[:, :3]
        filled[needy, part] = filled[donors[nearest], part].mean(axis=1)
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


def _turning(mean: Points, shapes: Points, known: Bools) -> tuple[bool, float]:
    """Whether objects turn freely and, for those that don't, how far they lean."""
    centres, axes = fit_similarity(mean, shapes, known)

    def misfit(with_axes: Points) -> float:
        error = abs(centres[:, None] + with_axes[:, None] * mean - shapes) ** 2
        return float((error * known).sum() / (abs(shapes - centres[:, None]) ** 2 * known).sum())

    angle_deg = np.quantile(abs(np.angle(axes, deg=True)), 0.9)
    # Walking around a solid object also turns the best fit, but leaves most of the misfit.
    explained = 1 - misfit(axes) / (misfit(abs(axes) + 0j) + 1e-9)
    turns = (angle_deg > 30 and explained > 0.8) or (angle_deg > 90 and explained > 0.4)
    return bool(turns), float(np.clip(angle_deg, 15, 45 if explained > 0.8 else 25))


def _framed_by_parts(
    mean: Points, parts: Points, known: Bools, boxes: Floats
) -> tuple[Points, Points, Points]:
    """Shift and scale the mean so that frames have the centres and sizes of the boxes."""
    centres, axes = fit_similarity(mean, parts, known)
    middle = to_xy((to_points(centres_of(boxes)) - centres) / axes)
    length = 1.1 * np.median(boxes[:, 2:].max(axis=1) / abs(axes))
    mean = (mean - to_points(np.median(middle, axis=0))) / length
    return mean, *fit_similarity(mean, parts, known)


def _along_body(mean: Points, sides: Floats) -> Points:
    """The model's own parts on an object that turns: along it, and across if it is broad."""
    length = np.exp(0.5j * np.angle(((mean - mean.mean()) ** 2).sum()))
    breadth = np.quantile(sides.min(axis=1), 0.1)
    across = [1j * breadth, -1j * breadth] if breadth > 0.55 else []
    return 0.22 * length * np.array([0, 1, -1, *across])


def _reach(landmarks: Points) -> Floats:
    """(N, 4) how far the landmarks extend towards each side of a box."""
    return (landmarks[:, :, None] * _SIDES.conj()).real.max(axis=1)


def _harmonics(axes: Points) -> Floats:
    """(N, 4, 10) Fourier terms of each side's direction within the object's frame."""
    phases = np.angle(_SIDES / axes[:, None])[..., None] * _HARMONICS
    return np.concatenate([np.cos(phases), np.sin(phases)], axis=2)


def _outline(landmarks: Points, axes: Points, boxes: Floats) -> Floats:
    edges = np.hstack([-boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])
    margins = ((edges - _reach(landmarks)) / abs(axes)[:, None]).ravel()
    terms = _harmonics(axes).reshape(len(margins), -1)
    ridge = np.diag([1e-6] + [3.0] * (terms.shape[1] - 1))
    return np.linalg.solve(terms.T @ terms + ridge, terms.T @ margins)
