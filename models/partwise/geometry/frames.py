"""Similarity transforms between an object's own coordinates and the photo's."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from partwise.arrays import Bools, Floats, Points, Rows, to_xy


@dataclass(frozen=True, eq=False)
class Frames(Rows):
    """Where N objects lie. In its own frame, an object is at the origin, upright and 1 long."""

    centres: Points  # (N,)
    axes: Points  # (N,) the length is the object's size in pixels, and the argument its angle
    mirrored: Bools  # (N,) left and right are exchanged before the object is turned

    def to_photo(self, points: Points) -> Points:
        """(N, n) points of the frames, in the photo."""
        return self.centres[:, None] + self.axes[:, None] * mirror(points, self.mirrored)

    def from_photo(self, points: Points) -> Points:
        """(N, n) points of the photo, in the frames."""
        return mirror((points - self.centres[:, None]) / self.axes[:, None], self.mirrored)

    def matrices(self) -> Floats:
        """(N, 2, 2): the linear part of `to_photo`."""
        columns = self.axes[:, None] * mirror(np.array([[1, 1j]]), self.mirrored)
        return to_xy(columns).mT


def mirror(points: Points, chosen: Bools) -> Points:
    """(N, n) points, with x negated in the (N,) `chosen` rows."""
    return np.where(chosen[:, None], -points.conj(), points)


def fit_similarity(
    model: Points,
    seen: Points,
    weights: Floats | Bools | None = None,
    constrain: Callable[[Points], Points] | None = None,
) -> tuple[Points, Points]:
    """The centre and axis that bring centre + axis × `model` closest to `seen`.

    Points run along the last axis. `constrain` may bring the axis within limits.
    """
    if weights is None:
        shares = np.full(model.shape[-1], 1 / model.shape[-1], np.float32)
    else:
        shares = weights / weights.sum(axis=-1, keepdims=True)
    model_mean, seen_mean = np.vecdot(shares, model), np.vecdot(shares, seen)
    spread = model - model_mean[..., None]
    weighted = shares * spread  # `vecdot` takes its conjugate
    axis = np.vecdot(weighted, seen) / (np.vecdot(weighted, spread).real + 1e-12)
    axis = constrain(axis) if constrain else axis
    return seen_mean - axis * model_mean, axis


def similarity_fitter(model: Points) -> Points:
    """The (K, 2) matrix whose product with (N, K) points is `fit_similarity`'s centres and axes."""
    return np.column_stack(fit_similarity(model, np.eye(len(model), dtype=model.dtype)))


def procrustes_distance(model: Points, seen: Points, known: Bools | None = None) -> Floats:
    """What a similarity fit leaves of (N, K) shapes, as a share of their own spread: 0..1."""
    known = np.ones(seen.shape, bool) if known is None else known
    centres, axes = fit_similarity(model, seen, known)
    residuals = abs(centres[:, None] + axes[:, None] * model - seen) ** 2 * known
    centroids = (seen * known).sum(axis=1, keepdims=True) / known.sum(axis=1, keepdims=True)
    spreads = abs(seen - centroids) ** 2 * known
    return np.sqrt(residuals.sum(axis=1) / (spreads.sum(axis=1) + 1e-12))
