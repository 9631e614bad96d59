"""Gives training crops the touching neighbours that the labelled photos may never show."""

import cv2
import numpy as np
from numpy.random import Generator

from partwise.arrays import Floats, Points, to_points, to_xy
from partwise.data.dataset import Label
from partwise.recognisers.framework.augmentation import paste
from partwise.recognisers.framework.canvas import Canvas, as_matrix
from partwise.recognisers.parts.crops import Crops, Mark

LIKE_ANGLE = np.radians(50)  # the second look should pass over objects that are turned further
_SILHOUETTE_PX, _MARGIN_PX = 64, 8  # of the box's longer side when it is segmented, and around it
_PARALLEL = 0.4  # the share of crowds in which all lie one way, as in rows
_SPACING = 0.6, 1.15  # of the distance at which two objects touch
_MOST_NEIGHBOURS = 6
_DIRECTIONS = np.exp(2j * np.pi * np.arange(24) / 24)


def silhouette(canvas: Canvas, label: Label, landmarks: Points) -> Points:
    """The outline of a labelled object in its photo, by GrabCut (Rother et al., 2004)."""
    corner, sides = complex(*label.box_xywh[:2]), np.maximum(label.box_xywh[2:], 1)
    step = sides.max() / _SILHOUETTE_PX
    width, height = np.ceil(sides / step).astype(int) + 2 * _MARGIN_PX
    origin = corner - _MARGIN_PX * step * (1 + 1j)
    image = canvas.cut(origin, np.eye(2) * step, width, height)

    hull = cv2.convexHull(to_xy((landmarks - origin) / step).round().astype(np.int32))
    core = np.zeros((height, width), np.uint8)
    cv2.fillConvexPoly(core, hull, 1)
    cv2.polylines(core, [hull], True, 1, thickness=5)
    regions, box = np.full(core.shape, cv2.GC_BGD, np.uint8), np.s_[_MARGIN_PX:-_MARGIN_PX]
    regions[box, box] = np.where(core[box, box], cv2.GC_PR_FGD, cv2.GC_PR_BGD)
    if (regions == cv2.GC_PR_FGD).sum() > 16:
        cv2.setRNGSeed(0)  # its k-means would otherwise make training unrepeatable
        cv2.grabCut(
            image,
            regions,
            (0, 0, 0, 0),
            np.zeros((1, 65)),
            np.zeros((1, 65)),
            2,
            cv2.GC_INIT_WITH_MASK,
        )
    mask = (regions == cv2.GC_PR_FGD).astype(np.uint8)
    mask = mask if mask.sum() > core.sum() / 2 else core  # colour didn't tell it from the rest
    outlines = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0] or [hull]
    return origin + step * to_points(max(outlines, key=cv2.contourArea)[:, 0].astype(float))


def crowd(
    crops: Crops, index: int, outline: Points, rng: Generator, *, turn: bool, upright: bool
) -> None:
    """Paste copies of a crop's object around it, some behind it and some in front, in place.

    `outline` is the object's, in the photo. Copies lie at other angles if they may `turn`.
    """
    image, marks, outline = (
        crops.images[index],
        crops.marks[index],
        crops.from_photo(index, outline),
    )
    source, centre = image.copy(), outline.mean()
    own = np.zeros(marks.shape, np.float32)
    corners = [to_xy(outline).round().astype(np.int32)]
    cv2.fillPoly(own, corners, 1)
    cv2.polylines(own, corners, True, 1, thickness=2)  # with its edge and a little of its shadow
    count, parallel = rng.integers(_MOST_NEIGHBOURS) + 1, not turn or rng.random() < _PARALLEL
    directions = np.exp(2j * np.pi * (rng.random() + np.arange(count) / count))
    for direction in directions:
        angle = rng.normal(0, 0.1) if parallel else rng.uniform(-np.pi, np.pi)
        rotation = np.exp(1j * angle)
        touching = _radius(outline - centre, direction) + _radius(
            outline - centre, -direction / rotation
        )
        shift = centre + direction * touching * rng.uniform(*_SPACING) - rotation * centre
        matrix: Floats = np.column_stack([as_matrix(rotation), [shift.real, shift.imag]])
        mask = np.asarray(cv2.warpAffine(own, matrix, marks.shape), np.float32)
        if rng.random() < 0.5:
            mask *= 1 - own
        copy = cv2.warpAffine(source, matrix, marks.shape, borderMode=cv2.BORDER_REPLICATE)
        image[:] = paste(np.asarray(copy, np.uint8), image, mask, seam_px=1)
        marks[mask > 0.5] = Mark.COVER if upright and abs(angle) > LIKE_ANGLE else Mark.NEIGHBOUR


def _radius(outline: Points, direction: complex) -> float:
    """How far the convex hull of an outline about the origin extends in one direction."""
    extents = (outline[:, None] * _DIRECTIONS.conj()).real.max(axis=0)
    cosines = (direction * _DIRECTIONS.conj()).real
    return float((extents / np.maximum(cosines, 1e-6))[cosines > 0].min())
