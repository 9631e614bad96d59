"""Training crops: where each is cut from its photo, and where the object then lies in it."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.random import Generator

from partwise.arrays import Floats, Ints, Pixels, Points, Rows, to_points, to_xy
from partwise.geometry.alignment import Examples
from partwise.geometry.frames import Frames
from partwise.geometry.shapes import ShapeModel
from partwise.recognisers.framework.canvas import Canvas, middle
from partwise.recognisers.parts.recipe import StageRecipe

_STRETCH = 0.05  # the spread of uneven scaling and shear, which stand for small changes of view
_ALIGNED_DEG = 10  # the spread of angles once an object has been turned upright
_AS_LABELLED = 0.25  # the share of crops that keep their label's angle, which is the likeliest


class Mark(IntEnum):
    """What was put on a pixel of a crop."""

    NOTHING = 0
    COVER = 1  # something that is not the object, or not its part
    NEIGHBOUR = 2  # a copy of the object that a stage may rightly respond to


@dataclass(frozen=True, eq=False)
class Crops(Rows):
    """N crops, each of one object. Points are in the crop's pixels."""

    images: Pixels  # (N, side, side, 3), filled in by `render`
    marks: Pixels  # (N, side, side) of Mark
    examples: Ints  # (N,) the object of each
    origins: Points  # (N,) a crop's point p shows the photo at origin + steps @ p
    steps: Floats  # (N, 2, 2)
    landmarks: Points  # (N, L)
    visibility: Ints  # (N, L)
    sizes: Floats  # (N,) of the object

    def to_photo(self, points: Points) -> Points:
        """(N, n) points of the crops, in their photos."""
        return self.origins[:, None] + to_points(to_xy(points) @ self.steps.mT)

    def from_photo(self, index: int, points: Points) -> Points:
        """(n,) points of one crop's photo, in that crop."""
        return to_points(to_xy(points - self.origins[index]) @ np.linalg.inv(self.steps[index]).T)

    def marks_at(self, points: Points) -> Ints:
        """The marks at each crop's (N, n) points."""
        pixels = to_xy(points).round().clip(0, self.marks.shape[1] - 1).astype(int)
        return self.marks[np.arange(len(points))[:, None], pixels[..., 1], pixels[..., 0]]

    def render(self, example: int, canvas: Canvas) -> None:
        """Cut the crops of one object from its photo."""
        side = self.images.shape[1]
        for index in np.flatnonzero(self.examples == example):
            self.images[index] = canvas.cut(self.origins[index], self.steps[index], side, side)


def plan_crops(shape: ShapeModel, examples: Examples, recipe: StageRecipe, rng: Generator) -> Crops:
    """Choose the geometry of every crop, so that each photo need be decoded only once."""
    count = recipe.crops
    # An object's mirror image comes after it, so that every label has a crop before any has two.
    turns = np.lexsort(
        (rng.random(len(examples.labels)), np.diff(examples.labels, prepend=-1) == 0)
    )
    chosen = np.sort(np.resize(turns, count))
    own = examples[chosen]
    sizes = recipe.object_px * np.exp(rng.uniform(-recipe.scale, recipe.scale, count))
    shifts = to_points(rng.normal(0, recipe.shift * recipe.object_px, (count, 2)))
    mirrored = (rng.random(count) < 0.5) & (shape.two_handed and not recipe.upright)
    axes = np.exp(np.log(sizes) + 1j * np.radians(_angles_deg(shape, own, recipe, rng)))
    placed = Frames(middle(recipe.side) + shifts, axes, mirrored)
    stretch, shear = rng.normal(0, _STRETCH, (2, count))
    skew = np.stack([1 + stretch, shear, shear, 1 - stretch], axis=1).reshape(-1, 2, 2)
    to_crop = placed.matrices() @ skew

    steps = own.frames.matrices() @ np.linalg.inv(to_crop)
    landmarks = placed.centres[:, None] + shape.warp(own.shapes, to_crop)
    return Crops(
        images=np.zeros((count, recipe.side, recipe.side, 3), np.uint8),
        marks=np.zeros((count, recipe.side, recipe.side), np.uint8),
        examples=chosen,
        origins=own.centres - to_points((steps @ to_xy(placed.centres)[..., None])[..., 0]),
        steps=steps,
        landmarks=shape.exchange_sides(landmarks, mirrored),
        visibility=shape.exchange_sides(own.visibility, mirrored),
        sizes=sizes,
    )


def _angles_deg(shape: ShapeModel, own: Examples, recipe: StageRecipe, rng: Generator) -> Floats:
    count = len(own.labels)
    if shape.aligned and recipe.upright:
        return rng.normal(0, _ALIGNED_DEG, count)
    tilts = rng.uniform(-shape.tilt_deg, shape.tilt_deg, count)
    if shape.aligned:
        as_labelled = np.angle(own.axes, deg=True) + rng.normal(0, _ALIGNED_DEG, count)
        turned = np.where(rng.random(count) < _AS_LABELLED, as_labelled, rng.uniform(0, 360, count))
        return turned if shape.any_angle else tilts
    # A slight turn gives a thin object quite another box, so most crops of one stay nearly level.
    sides = shape.boxes(own.shapes)[:, 2:]
    most = np.degrees(sides.min(axis=1) / sides.max(axis=1) / 2)
    level = ~(shape.any_angle & (rng.random(count) > _AS_LABELLED))
    narrowed = tilts * np.minimum(most / shape.tilt_deg, 1)
    return np.where(level, narrowed, tilts + 90 * rng.integers(4, size=count))
