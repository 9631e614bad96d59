"""Rigid sets of 3-D points, and where a camera sees their parts in random poses."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from partwise.arrays import Bools, Floats, Points, to_points

SIZE_M = 0.2
PARTS = 20  # an object; with seven objects, that leaves about as many groups as the source had
NOISE_PX = 1.0
_FOCAL_PX = 640 * 50 / 36  # a 50 mm lens, on a frame of 36 mm and 640 pixels


@dataclass(frozen=True, eq=False)
class Views:
    """N images of the L parts of all objects. Part i lies on object i // PARTS."""

    points: Points  # (N, L) in units of an object's size at the median depth
    seen: Bools  # (N, L) whether the part faces the camera
    distances_m: Floats  # (L, L) in space; infinite between objects


def photograph(
    objects: int, images: int, depth_m: float, spread_m: float, rng: np.random.Generator
) -> Views:
    """Each image has every object at any turn, and at a depth within `spread_m` of `depth_m`.

    The objects and their turns depend on `rng` alone, so that depths can be compared.
    """
    places, normals = np.stack([_ellipsoid_parts(rng) for _ in range(objects)], axis=1)
    turns = Rotation.from_quat(rng.normal(size=(images * objects, 4))).as_matrix()
    inverses = turns.reshape(images, objects, 3, 3).swapaxes(2, 3)
    in_camera = places @ inverses
    in_camera[..., 2] += depth_m + spread_m * rng.uniform(-1, 1, (images, objects, 1))
    seen = ((normals @ inverses) * in_camera).sum(axis=3) < 0
    pixels = _FOCAL_PX * in_camera[..., :2] / in_camera[..., 2:]
    pixels += rng.normal(0, NOISE_PX, pixels.shape)

    flat, owners = places.reshape(-1, 3), np.arange(objects * PARTS) // PARTS
    distances = np.linalg.norm(flat[:, None] - flat, axis=2)
    return Views(
        to_points(pixels.reshape(images, -1, 2)) / (_FOCAL_PX * SIZE_M / depth_m),
        seen.reshape(images, -1),
        np.where(owners[:, None] == owners, distances, np.inf),
    )


def _ellipsoid_parts(rng: np.random.Generator) -> Floats:
    """(2, PARTS, 3): the places and outward normals of a few of an object's 200 to 500 points."""
    radii = SIZE_M / 2 * np.array([1, *rng.uniform(0.4, 1, 2)])
    directions = rng.normal(size=(rng.integers(200, 501), 3))
    parts = rng.choice(directions, PARTS, replace=False)
    parts /= np.linalg.norm(parts, axis=1, keepdims=True)
    return np.stack([parts * radii, parts / radii])
