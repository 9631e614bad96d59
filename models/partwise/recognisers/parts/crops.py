"""Training crops: labelled objects turned, scaled, recoloured, pasted and covered."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from partwise.arrays import Bools, Floats, Ints, Pixels, Points, to_points, to_xy
from partwise.data.dataset import Visibility
from partwise.geometry.shapes import Examples, ShapeModel
from partwise.recognisers.framework.augmentation import occluder_mask, paste, relight
from partwise.recognisers.framework.canvas import Canvas, as_matrix, middle
from partwise.recognisers.parts.recipe import StageRecipe

_STRETCH = 0.05  # the spread of uneven scaling and shear, which stand for small changes of view
_ALIGNED_DEG = 10  # the spread of angles once an object has been turned upright
_SURROUNDED = 0.85  # the rest stay as an object at a photo's edge will look
_SEAM = -0.04, 0.15  # how far outside the photo it lies, as a share of its longer side
_UNIT_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])


@dataclass(frozen=True, eq=False)
class Crops:
    """N crops, each of one object. Points are in the crop's pixels."""

    images: Pixels  # (N, side, side, 3), filled in by `render`
    covers: Bools  # (N, side, side) where something was put in front
    examples: Ints  # (N,) the object of each
    origins: Points  # (N,) a crop's point p shows the photo at origin + steps @ p
    steps: Floats  # (N, 2, 2)
    landmarks: Points  # (N, L)
    visibility: Ints  # (N, L)
    sizes: Floats  # (N,) of the object

    def to_photo(self, points: Points) -> Points:
        """(N, n) points of the crops, in their photos."""
        return self.origins[:, None] + to_points(to_xy(points) @ self.steps.transpose(0, 2, 1))


def plan_crops(shape: ShapeModel, examples: Examples, recipe: StageRecipe, rng: Generator) -> Crops:
    """Choose the geometry of every crop, so that each photo need be decoded only once."""
    free = shape.quarter_turns or (shape.turns and recipe.any_angle)
    count = round(recipe.crops * (1.6 if free else 1))
    chosen = np.sort(np.resize(rng.permutation(len(examples.index)), count))
    if shape.turns:
        degrees = rng.uniform(0, 360, count) if free else rng.normal(0, _ALIGNED_DEG, count)
    else:
        degrees = rng.uniform(-shape.tilt_deg, shape.tilt_deg, count)
        degrees += 90 * shape.quarter_turns * rng.integers(4, size=count)
    sizes = recipe.object_px * np.exp(rng.uniform(-recipe.scale, recipe.scale, count))
    turned = np.array([as_matrix(axis) for axis in sizes * np.exp(1j * np.radians(degrees))])
    stretch, shear = rng.normal(0, _STRETCH, (2, count))
    to_crop = turned @ np.stack([1 + stretch, shear, shear, 1 - stretch], axis=1).reshape(-1, 2, 2)
    shifts = to_points(rng.normal(0, recipe.shift * recipe.object_px, (count, 2)))
    centres = middle(recipe.side) + shifts

    steps = np.array([as_matrix(axis) for axis in examples.axes[chosen]]) @ np.linalg.inv(to_crop)
    return Crops(
        images=np.zeros((count, recipe.side, recipe.side, 3), np.uint8),
        covers=np.zeros((count, recipe.side, recipe.side), bool),
        examples=chosen,
        origins=examples.centres[chosen] - to_points((steps @ to_xy(centres)[..., None])[..., 0]),
        steps=steps,
        landmarks=centres[:, None] + shape.warp(examples.shapes[chosen], to_crop),
        visibility=examples.visibility[chosen],
        sizes=sizes,
    )


def render(crops: Crops, example: int, canvas: Canvas) -> None:
    """Cut the crops of one object from its photo."""
    side = crops.images.shape[1]
    for index in np.flatnonzero(crops.examples == example):
        crops.images[index] = canvas.cut(crops.origins[index], crops.steps[index], side, side)


def surround(crops: Crops, sizes_wh: Floats, backdrops: list[Pixels], rng: Generator) -> None:
    """Put a scene where most crops reach past their photos, of (N, 2) sizes, in place.

    If the photos are themselves crops, their smeared edges would be learned as an outline.
    """
    for index in np.flatnonzero(rng.random(len(sizes_wh)) < _SURROUNDED):
        image, inside = crops.images[index], np.zeros(crops.images.shape[1:3], np.float32)
        # The seam wanders, or it would mark the outline just as well.
        outwards = (2 * _UNIT_SQUARE - 1) * rng.uniform(*_SEAM, (4, 2)) * sizes_wh[index].max()
        corners = _UNIT_SQUARE * sizes_wh[index] + outwards - to_xy(crops.origins[index])
        corners = np.linalg.solve(crops.steps[index], corners.T).T
        cv2.fillConvexPoly(inside, corners.round().astype(np.int32), 1)
        backdrop = backdrops[rng.integers(len(backdrops))]
        image[:] = paste(image, _coloured_like(backdrop, image), inside, seam_px=9)


def _coloured_like(pixels: Pixels, model: Pixels) -> Pixels:
    """With the mean and covariance of the model's colours: grey, if the model is."""
    colours = [image[::4, ::4].reshape(-1, 3) for image in (pixels, model)]
    own, wanted = (np.linalg.cholesky(np.cov(each.T) + 0.01 * np.eye(3)) for each in colours)
    mixing = wanted @ np.linalg.inv(own)
    shift = colours[1].mean(axis=0) - mixing @ colours[0].mean(axis=0)
    return np.asarray(cv2.transform(pixels, np.column_stack([mixing, shift])), np.uint8)


def vary(crops: Crops, recipe: StageRecipe, backdrops: list[Pixels], rng: Generator) -> None:
    """Change the crops' backgrounds, covers and colours, in place.

    Users' photos often share one table and one lamp, which must not become part of the object.
    """
    for index, image in enumerate(crops.images):
        corners, size = to_xy(crops.landmarks[index]).astype(np.int32), crops.sizes[index]
        if rng.random() < recipe.pasted:
            mask, hull = np.zeros(image.shape[:2], np.float32), cv2.convexHull(corners)
            cv2.fillConvexPoly(mask, hull, 1)
            cv2.polylines(mask, [hull], True, 1, round(size * rng.uniform(0.3, 0.6)))
            image[:] = paste(image, backdrops[rng.integers(len(backdrops))], mask, seam_px=7)
        if rng.random() < recipe.covered:
            cover = occluder_mask(image.shape, rng.choice(corners), size, rng)
            cv2.copyTo(backdrops[rng.integers(len(backdrops))], cover, image)
            crops.covers[index] = cover
        image[:] = relight(image, rng)
    under = is_covered(crops, crops.landmarks) & (crops.visibility == Visibility.VISIBLE)
    crops.visibility[under] = Visibility.HIDDEN


def is_covered(crops: Crops, points: Points) -> Bools:
    """Which of each crop's (N, n) points lie under its cover."""
    columns, rows = np.moveaxis(to_xy(points).clip(0, crops.covers.shape[1] - 1).astype(int), 2, 0)
    return crops.covers[np.arange(len(points))[:, None], rows, columns]
