"""Changes the backgrounds and colours of training crops, and covers or erases their parts."""

import cv2
import numpy as np
from numpy.random import Generator

from partwise.arrays import Floats, Pixels, to_xy
from partwise.data.dataset import Visibility
from partwise.recognisers.framework.augmentation import occluder_mask, paste, relight
from partwise.recognisers.parts.crops import Crops, Mark
from partwise.recognisers.parts.recipe import StageRecipe

_SURROUNDED = 0.85  # the rest stay as an object at a photo's edge will look
_SEAM = -0.04, 0.15  # how far outside the photo it lies, as a share of its longer side
_UNIT_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
_BACKGROUND_MARGIN = 0.3, 0.6  # the width of the band kept about the object, as a share of its size
_PLAIN_COVERS = 0.4  # the share of covers that have one colour
_ERASED_RADIUS = 0.06, 0.12  # as a share of the object's size
_LEAST_ERASED = 8  # grey levels, on average: with less, the part looks as it did
_RING = np.exp(2j * np.pi * np.arange(16) / 16)


def surround(
    crops: Crops, index: int, photo_size: Floats, backdrop: Pixels, rng: Generator
) -> None:
    """Most often, put a scene where a crop reaches past its photo, in place.

    If the photos are themselves crops, their smeared edges would be learned as an outline.
    """
    if rng.random() < _SURROUNDED:
        image, inside = crops.images[index], np.zeros(crops.marks.shape[1:], np.float32)
        # The seam wanders, or it would mark the outline just as well.
        outwards = (2 * _UNIT_SQUARE - 1) * rng.uniform(*_SEAM, (4, 2)) * photo_size.max()
        corners = crops.from_photo(index, (_UNIT_SQUARE * photo_size + outwards) @ [1, 1j])
        cv2.fillConvexPoly(inside, to_xy(corners).round().astype(np.int32), 1)
        image[:] = paste(image, _coloured_like(backdrop, image), inside, seam_px=9)


def vary(
    crops: Crops,
    index: int,
    labelled: int,
    recipe: StageRecipe,
    backdrops: list[Pixels],
    rng: Generator,
) -> None:
    """Change one crop's background, cover and colours, in place.

    Users' photos often share one table and one lamp, which must not become part of the object.
    """
    image, marks, size = crops.images[index], crops.marks[index], crops.sizes[index]
    corners = to_xy(crops.landmarks[index]).astype(np.int32)
    if rng.random() < recipe.pasted and not marks.any():
        mask, hull = np.zeros(marks.shape, np.float32), cv2.convexHull(corners)
        cv2.fillConvexPoly(mask, hull, 1)
        cv2.polylines(mask, [hull], True, 1, round(size * rng.uniform(*_BACKGROUND_MARGIN)))
        image[:] = paste(image, backdrops[rng.integers(len(backdrops))], mask, seam_px=7)
    if rng.random() < recipe.erased and labelled:
        _erase(image, marks, crops.landmarks[index, rng.integers(labelled)], size, rng)
    if rng.random() < recipe.covered:
        mask = occluder_mask(image.shape, rng.choice(corners[: labelled or None]), size, rng)
        if rng.random() < _PLAIN_COVERS:
            image[mask > 0] = rng.integers(256, size=3)
        else:
            cv2.copyTo(backdrops[rng.integers(len(backdrops))], mask, image)
        marks[mask > 0] = Mark.COVER
    image[:] = relight(image, rng)


def hide_marked_parts(crops: Crops) -> None:
    """Call the parts hidden that something was put on, in place."""
    marked = crops.marks_at(crops.landmarks) != Mark.NOTHING
    crops.visibility[marked & (crops.visibility == Visibility.VISIBLE)] = Visibility.HIDDEN


def _erase(image: Pixels, marks: Pixels, part: complex, size: float, rng: Generator) -> None:
    """Paint over a part in the colour of its surroundings, as if a hole had not been drilled."""
    radius = size * rng.uniform(*_ERASED_RADIUS)
    columns, rows = to_xy(part + radius * _RING).round().clip(0, len(image) - 1).astype(int).T
    colour = np.median(image[rows, columns], axis=0)
    mask = np.zeros(marks.shape, np.float32)
    cv2.circle(mask, (round(part.real), round(part.imag)), round(radius), 1, -1)
    if mask.any() and abs(image[mask > 0] - colour).mean() > _LEAST_ERASED:
        image[:] = paste(np.full_like(image, colour), image, mask, seam_px=3)
        marks[mask > 0] = Mark.COVER


def _coloured_like(pixels: Pixels, model: Pixels) -> Pixels:
    """With the mean and covariance of the model's colours: grey, if the model is."""
    colours = np.array([image[::4, ::4].reshape(-1, 3).T for image in (pixels, model)], float)
    means = colours.mean(axis=2)
    colours -= means[..., None]
    own, wanted = np.linalg.cholesky(colours @ colours.mT / colours.shape[2] + 0.01 * np.eye(3))
    mixing = wanted @ np.linalg.inv(own)
    shift = means[1] - mixing @ means[0]
    return np.asarray(cv2.transform(pixels, np.column_stack([mixing, shift])), np.uint8)
