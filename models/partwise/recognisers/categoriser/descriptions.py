"""Three ways to turn a photo's cells into one row of numbers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from partwise.arrays import Floats, Pixels, check_shapes
from partwise.classifiers.radial import radial_functions
from partwise.recognisers.categoriser.cells import pool

# Against features of unit length, the photo's width counts as this far.
_PATCH_PLACE_WEIGHT = 2.0
_REGION_PLACE_WEIGHT = 1.5
_DOTS_A_CELL = 3  # a side; the segmentation works on these dots
_COMPACTNESS = 100.0  # the photo's width, in the Lab colour units that dots are merged by
_LEAF_REGIONS = 24


class Description(ABC):
    """Subclasses are frozen dataclasses of arrays and plain values, so a bundle can hold them."""

    @abstractmethod
    def __call__(self, images: Pixels, cells: Floats) -> Floats:
        """(N, side, side, 3) images and their (N, G, G, D) cells to (N, size) rows.

        A single image may stand for all N, where the cells are variants of its own.
        """


def unit_length(vectors: Floats) -> Floats:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12)


@dataclass(frozen=True, eq=False)
class Projection:
    """Onto principal axes, and then to unit length."""

    mean: Floats  # (D,)
    axes: Floats  # (D, K)

    def __post_init__(self) -> None:
        check_shapes(self, mean="D", axes="D K")

    def __call__(self, vectors: Floats) -> Floats:
        return unit_length((vectors - self.mean) @ self.axes)


@dataclass(frozen=True, eq=False)
class Layout(Description):
    """The cells' means over a coarser grid, less the usual ones, at unit length."""

    usual: Floats  # (g, g, D)

    def __post_init__(self) -> None:
        check_shapes(self, usual="G G D")

    def __call__(self, images: Pixels, cells: Floats) -> Floats:
        return unit_length((pool(cells, len(self.usual)) - self.usual).reshape(len(cells), -1))


@dataclass(frozen=True, eq=False)
class Patches(Description):
    """Every window of cells as a patch, with its place: what the exemplar methods match."""

    window: int
    projection: Projection

    @property
    def patch_size(self) -> int:
        return self.projection.axes.shape[1] + 2

    def __call__(self, images: Pixels, cells: Floats) -> Floats:
        patches = self.projection(windows(cells, self.window))
        places = _PATCH_PLACE_WEIGHT * _places(cells.shape[1] - self.window + 1)
        joined = [patches, np.broadcast_to(places, (len(cells), *places.shape))]
        return np.concatenate(joined, axis=2).reshape(len(cells), -1)


def windows(cells: Floats, window: int) -> Floats:
    """(N, G, G, D) to (N, P, D × window²)."""
    views = sliding_window_view(cells, (window, window), axis=(1, 2))
    return views.reshape(len(cells), views.shape[1] ** 2, -1)


@dataclass(frozen=True, eq=False)
class Subcategories(Description):
    """How strongly each kind of region occurs in the photo (Todorovic and Ahuja, 2008)."""

    projection: Projection
    kinds: Floats  # (S, K + 4): clusters of the training photos' regions
    gamma: float
    usual: Floats  # (S,)

    def __post_init__(self) -> None:
        check_shapes(self, kinds=f"S {self.projection.axes.shape[1] + 4}", usual="S")

    def __call__(self, images: Pixels, cells: Floats) -> Floats:
        return self.from_strengths(self.strengths(describe_regions(images, cells, self.projection)))

    def from_strengths(self, strengths: Floats) -> Floats:
        return unit_length(strengths - self.usual)

    def strengths(self, regions: Floats) -> Floats:
        """(N, R, K + 4) to (N, S): each kind's likeness to the region that is most like it."""
        return np.array([radial_functions(r, self.kinds, self.gamma).max(axis=0) for r in regions])


def describe_regions(images: Pixels, cells: Floats, projection: Projection) -> Floats:
    """(N, R, K + 4): the look, the centre and the extent of each region of each photo."""
    grid = cells.shape[1]
    places, described = _places(grid * _DOTS_A_CELL), []
    for image, variants in zip(images, np.split(cells, len(images)), strict=True):
        masks = segment(image, grid * _DOTS_A_CELL)
        shares = masks / masks.sum(axis=(1, 2), keepdims=True)
        cover = pool(shares[..., None], grid).reshape(len(shares), -1) * _DOTS_A_CELL**2
        centre, square = (shares.reshape(len(shares), -1) @ places**power for power in (1, 2))
        extent = np.sqrt(np.maximum(square - centre**2, 0))
        shape = _REGION_PLACE_WEIGHT * np.hstack([centre, extent])
        looks = (projection(cover @ own.reshape(grid**2, -1)) for own in variants)
        described += [np.hstack([look, shape]) for look in looks]
    return np.array(described)


def segment(image: Pixels, side: int) -> Floats:
    """(R, side, side) masks of nested regions, from the smallest ones to the whole photo.

    They are the top of the tree that Ward's rule builds, by colour and place, from side² dots.
    """
    from scipy.cluster.hierarchy import ward

    dots = cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA) / np.float32(255)
    colours = cv2.cvtColor(dots.astype(np.float32), cv2.COLOR_RGB2Lab).reshape(-1, 3)
    merges = ward(np.hstack([colours, _COMPACTNESS * _places(side)]))[:, :2].astype(int)
    masks = np.eye(2 * side**2 - 1, side**2, dtype=bool)
    for node, (left, right) in enumerate(merges.tolist(), side**2):
        masks[node] = masks[left] | masks[right]
    kept = [*np.sort(merges[1 - _LEAF_REGIONS :], axis=None), len(masks) - 1]
    return masks[kept].reshape(-1, side, side).astype(np.float32)


def _places(side: int) -> Floats:
    """(side², 2): the x and y, in 0..1, of a grid's points by rows."""
    steps = np.linspace(0, 1, side, dtype=np.float32)
    return np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
