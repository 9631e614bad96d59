"""Descriptors: three ways to turn a photo's grid of feature cells into one feature vector."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from partwise.arrays import Floats, Pixels, check_shapes
from partwise.classifiers.radial import radial_functions
from partwise.recognisers.categoriser.cells import grid_points, pool
from partwise.recognisers.categoriser.regions import Segmenter


class Descriptor(ABC):
    """Subclasses are frozen dataclasses with a line in `bundle/tags.py`."""

    @abstractmethod
    def __call__(self, images: Pixels, cells: Floats) -> Floats:
        """(N, side, side, 3) images and their (N, G, G, D) cells to (N, size) rows.

        A single image may stand for all N, where the cells are variants of its own.
        """


def unit_length(vectors: Floats) -> Floats:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12)


@dataclass(frozen=True, eq=False)
class Projection:
    """PCA, followed by L2 normalisation."""

    mean: Floats  # (D,)
    axes: Floats  # (D, K)

    def __post_init__(self) -> None:
        check_shapes(self, mean="D", axes="D K")

    def __call__(self, vectors: Floats) -> Floats:
        return unit_length((vectors - self.mean) @ self.axes)


@dataclass(frozen=True, eq=False)
class PooledDescriptor(Descriptor):
    """The cells, average-pooled to a coarser grid, centred and L2-normalised."""

    mean: Floats  # (g, g, D)

    def __post_init__(self) -> None:
        check_shapes(self, mean="G G D")

    def __call__(self, images: Pixels, cells: Floats) -> Floats:
        return unit_length((pool(cells, len(self.mean)) - self.mean).reshape(len(cells), -1))


@dataclass(frozen=True, eq=False)
class PatchDescriptor(Descriptor):
    """Every window of cells as a patch, with its place: what the exemplar methods match."""

    window: int
    projection: Projection
    position_weight: float = 2.0  # the photo's width, against features of unit length

    @property
    def patch_size(self) -> int:
        return self.projection.axes.shape[1] + 2

    def __call__(self, images: Pixels, cells: Floats) -> Floats:
        patches = self.projection(windows(cells, self.window))
        places = self.position_weight * grid_points(cells.shape[1] - self.window + 1)
        joined = [patches, np.broadcast_to(places, (len(cells), *places.shape))]
        return np.concatenate(joined, axis=2).reshape(len(cells), -1)


def windows(cells: Floats, window: int) -> Floats:
    """(N, G, G, D) to (N, P, D × window²)."""
    views = sliding_window_view(cells, (window, window), axis=(1, 2))
    return views.reshape(len(cells), views.shape[1] ** 2, -1)


@dataclass(frozen=True, eq=False)
class SubcategoryDescriptor(Descriptor):
    """How strongly each cluster of regions occurs in the photo (Todorovic and Ahuja, 2008)."""

    projection: Projection
    centres: Floats  # (S, K + 4): clusters of the training photos' regions
    gamma: float
    mean: Floats  # (S,)
    segmenter: Segmenter

    def __post_init__(self) -> None:
        check_shapes(self, centres=f"S {self.projection.axes.shape[1] + 4}", mean="S")

    def __call__(self, images: Pixels, cells: Floats) -> Floats:
        regions = self.segmenter.describe(images, cells, self.projection)
        return self.from_similarities(self.similarities(regions))

    def from_similarities(self, similarities: Floats) -> Floats:
        return unit_length(similarities - self.mean)

    def similarities(self, regions: Floats) -> Floats:
        """(N, R, K + 4) to (N, S): each cluster's similarity to the nearest region."""
        return np.array(
            [radial_functions(r, self.centres, self.gamma).max(axis=0) for r in regions]
        )
