"""Pose in 3-D from the parts' places in a photo."""

from dataclasses import dataclass

import cv2
import numpy as np

from partwise.arrays import Floats
from partwise.results import Pose3D

_FEWEST_PARTS = 4  # three leave up to four poses
_STEPS = 5
_OUTLIER = 2.5  # in standard deviations: where Cauchy's weight halves


@dataclass(frozen=True)
class Camera:
    """A camera matrix, by rows, and the size of the photos that it describes."""

    matrix: tuple[float, ...]
    width: int
    height: int

    def __post_init__(self) -> None:
        if len(self.matrix) != 9 or min(self.width, self.height) < 1:
            raise ValueError("a camera needs 9 numbers and a size")

    def matrix_for(self, width: int, height: int) -> tuple[float, ...] | None:
        """The matrix of the same view at another resolution; None if the proportions differ."""
        zoom = width / self.width
        if abs(self.height * zoom - height) > 1 + zoom:
            return None
        return (*(zoom * value for value in self.matrix[:6]), *self.matrix[6:])


def solve_pose(
    parts_xyz_mm: Floats, parts_xy: Floats, spread_px: Floats, camera_matrix: tuple[float, ...]
) -> tuple[Pose3D, Floats] | None:
    """The pose that best explains (K, 2) parts of (K,) uncertainty, and where it puts them.

    It starts from SQPnP's global solution (Terzakis and Lourakis, 2020), then takes Gauss-Newton
    steps in which a part counts by its precision, and less if the others contradict it.
    None if the parts can't fix a pose.
    """
    if len(parts_xy) < _FEWEST_PARTS:
        return None
    camera, no_distortion = np.reshape(camera_matrix, (3, 3)), np.zeros(4)
    try:
        solved, turn, shift = cv2.solvePnP(
            parts_xyz_mm, parts_xy, camera, no_distortion, flags=cv2.SOLVEPNP_SQPNP
        )
    except cv2.error:  # the parts lie on a line, or on one spot
        return None
    pose = np.concatenate([turn, shift]).ravel() if solved else np.full(6, np.nan)
    for step in range(_STEPS + 1):
        if not np.isfinite(pose).all():
            return None
        placed, slopes = cv2.projectPoints(parts_xyz_mm, pose[:3], pose[3:], camera, no_distortion)
        errors = parts_xy - placed[:, 0]
        outlier_variance = (errors**2).sum(axis=1) / _OUTLIER**2 if step > 1 else 0
        weights = 1 / (spread_px**2 + outlier_variance)
        if step < _STEPS:
            weighted = slopes[:, :6].T * np.repeat(weights, 2)
            curvature = weighted @ slopes[:, :6] + 1e-9 * np.eye(6)
            pose = pose + np.linalg.solve(curvature, weighted @ errors.ravel())
    rotation = tuple(cv2.Rodrigues(pose[:3])[0].ravel().tolist())
    error_px = float(np.sqrt(np.average((errors**2).sum(axis=1), weights=1 / spread_px**2)))
    return Pose3D(rotation, tuple(pose[3:].tolist()), error_px), parts_xy - errors
