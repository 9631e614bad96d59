"""Fits sets of edge points to images, to a small fraction of a pixel.

Each point seeks the nearest edge of its own polarity along its normal, and a warp is fitted to
those distances by robust least squares (after Steger, 2002). Points are in the images' pixels.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from partwise.arrays import Floats, Pixels, Points, Rows, to_xy

_BLUR_PX = 0.9
_FAINTEST = 0.35  # of the slope that a point expects: anything fainter is not its edge
ON_EDGE_PX = 0.7  # a point this near to its edge lies on it
_LOST_PX = 1e3  # the distance of a point that has no edge in reach

# One round of a fit: how far to seek in pixels, and the damping of the warp's shift in x and y,
# its scale, its turn, its two shears and perhaps its four bends, which allow for perspective.
Round = tuple[int, tuple[float, ...]]


@dataclass(frozen=True, eq=False)
class Edges(Rows):
    """Edge points, as (E,) or as (N, E) for N images."""

    points: Points
    slopes: Points  # the gradient, in grey levels a pixel; 0 pads a row

    @property
    def normals(self) -> Points:
        return self.slopes / (abs(self.slopes) + 1e-9)


def smoothed(images: Sequence[Pixels] | Pixels) -> Floats:
    """(N, h, w) grey levels of RGB images, smooth enough to have one peak of slope an edge."""
    greys = (cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32) for image in images)
    return np.stack([cv2.GaussianBlur(grey, (7, 7), _BLUR_PX) for grey in greys])


def gradient(image: Floats) -> Points:
    down, across = np.gradient(image)
    return np.asarray(across + 1j * down)


def sample(images: Floats, points: Points) -> Floats:
    """(N, h, w) images at their own (N, n, m) points."""
    places = to_xy(points.astype(np.complex64))
    linear, edges = cv2.INTER_LINEAR, cv2.BORDER_REPLICATE
    return np.stack(
        [
            cv2.remap(image, own, None, linear, borderMode=edges)
            for image, own in zip(images, places, strict=True)
        ]
    )


def profiles(images: Floats, edges: Edges, reach: int) -> Floats:
    """(N, E, 2 reach + 3) slopes along the normals, as multiples of those that are expected."""
    steps = np.arange(-reach - 2, reach + 3, dtype=np.float32)
    levels = sample(images, edges.points[..., None] + edges.normals[..., None] * steps)
    return (levels[..., 2:] - levels[..., :-2]) / (2 * abs(edges.slopes)[..., None] + 1e-9)


def distances(images: Floats, edges: Edges, contrast: Floats, reach: int) -> Floats:
    """(N, E) from each point to its edge, along its normal. `contrast` is each image's."""
    slopes = profiles(images, edges, reach)
    inner, steps = slopes[..., 1:-1], np.arange(-reach, reach + 1)
    peaks = (inner > slopes[..., :-2]) & (inner >= slopes[..., 2:])
    peaks &= inner > _FAINTEST * contrast[:, None, None]
    order = np.argsort(abs(steps), kind="stable")
    nearest = order[peaks[..., order].argmax(axis=2)]
    flat = slopes.ravel()
    places = nearest + slopes.shape[2] * np.arange(nearest.size).reshape(nearest.shape)
    before, peak, after = flat[places], flat[places + 1], flat[places + 2]
    found = steps[nearest] + (after - before) / (2 * (2 * peak - before - after) + 1e-9)
    return np.where(peaks.any(axis=2), found, _LOST_PX)


def fit_warps(
    images: Floats,
    edges: Edges,
    terms: Points,
    contrast: Floats,
    rounds: Sequence[Round],
) -> tuple[Points, Floats]:
    """Move (N, G, E) points onto their edges, each of the G sets by a warp of its own.

    `terms` is each point's offset from the centre of its set, on a scale of about 1. Returns the
    (N, G, 2 to 5) warps, as `displacements` takes them, and the (N, G, E) distances that remain.
    """
    shape, count = edges.points.shape, len(rounds[0][1])
    along = edges.normals.conj()[..., None] * _basis(terms, count // 2)
    design = to_xy(along.conj()).reshape(*shape, count).astype(np.float64)
    warps = np.zeros((*shape[:2], count // 2), complex)
    for reach, damping in rounds:
        moved = edges.points + displacements(warps, terms)
        flat = Edges(moved.reshape(shape[0], -1), edges.slopes.reshape(shape[0], -1))
        left = distances(images, flat, contrast, reach).reshape(shape)
        step: Floats = np.zeros((*shape[:2], count, 1))
        scale = float(reach)
        for _ in range(3):  # Cauchy's weights, narrowing
            errors = left - (design @ step)[..., 0]
            weighted = (design * ((left < _LOST_PX) / (1 + (errors / scale) ** 2))[..., None]).mT
            step = np.linalg.solve(weighted @ design + np.diag(damping), weighted @ left[..., None])
            scale /= 2
        warps += step[..., 0].copy().view(complex)
    return warps, left - (design @ step)[..., 0]


def displacements(warps: Points, terms: Points) -> Points:
    """(..., E) by (..., 2 to 5) warps, which are multiples of 1, z, z̄, z² and z z̄."""
    return (_basis(terms, warps.shape[-1]) @ warps[..., None])[..., 0]


def match_map(image: Floats, edges: Edges, contrast: float, reach: int) -> Floats:
    """How well (E,) points agree with an image's edges, in 0..1, at each shift within `reach`."""
    slopes = np.pad(gradient(image), reach)
    windows = np.lib.stride_tricks.sliding_window_view(slopes, (2 * reach + 1,) * 2)
    columns, rows = to_xy(edges.points).round().clip(0, len(image) - 1).astype(int).T
    ratios = windows[rows, columns] / (contrast * edges.slopes[:, None, None])
    return (ratios.real / np.maximum(abs(ratios), 1)).mean(axis=0)


def _basis(terms: Points, count: int) -> Points:
    every = np.ones_like(terms), terms, terms.conj(), terms**2, terms * terms.conj()
    return np.stack(every[:count], axis=-1)
