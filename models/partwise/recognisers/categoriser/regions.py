"""Cuts a photo into nested regions, and describes each by the cells that it covers."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from partwise.arrays import Floats, Pixels
from partwise.recognisers.categoriser.cells import grid_points, pool


@dataclass(frozen=True)
class Segmenter:
    """Ward's hierarchical clustering of a thumbnail's pixels, by colour and position."""

    pixels_a_cell: int = 3  # along a side, in the thumbnail
    compactness: float = 100.0  # the photo's width, in Lab colour units
    leaves: int = 24  # the regions of the finest level
    position_weight: float = 1.5  # the photo's width, against features of unit length

    def __post_init__(self) -> None:
        if not (1 <= self.pixels_a_cell <= 4 and 2 <= self.leaves <= 256):
            raise ValueError("the segmenter's settings are out of range")

    def describe(
        self, images: Pixels, cells: Floats, project: Callable[[Floats], Floats]
    ) -> Floats:
        """(N, R, K + 4): the projected features, the centre and the extent of each region."""
        grid = cells.shape[1]
        side, described = grid * self.pixels_a_cell, []
        points = grid_points(side)
        for image, variants in zip(images, np.split(cells, len(images)), strict=True):
            masks = self.segment(image, side)
            shares = masks / masks.sum(axis=(1, 2), keepdims=True)
            cover = pool(shares[..., None], grid).reshape(len(shares), -1) * self.pixels_a_cell**2
            centre, square = (shares.reshape(len(shares), -1) @ points**power for power in (1, 2))
            extent = np.sqrt(np.maximum(square - centre**2, 0))
            shape = self.position_weight * np.hstack([centre, extent])
            features = (project(cover @ own.reshape(grid**2, -1)) for own in variants)
            described += [np.hstack([each, shape]) for each in features]
        return np.array(described)

    def segment(self, image: Pixels, side: int) -> Floats:
        """(R, side, side) masks of nested regions, from the smallest ones to the whole photo."""
        from scipy.cluster.hierarchy import ward

        small = cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA) / np.float32(255)
        colours = cv2.cvtColor(small.astype(np.float32), cv2.COLOR_RGB2Lab).reshape(-1, 3)
        merges = ward(np.hstack([colours, self.compactness * grid_points(side)]))[:, :2].astype(int)
        masks = np.eye(2 * side**2 - 1, side**2, dtype=bool)
        for node, (left, right) in enumerate(merges.tolist(), side**2):
            masks[node] = masks[left] | masks[right]
        kept = [*np.sort(merges[1 - self.leaves :], axis=None), len(masks) - 1]
        return masks[kept].reshape(-1, side, side).astype(np.float32)
