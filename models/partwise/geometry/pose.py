"""Pose in 3-D from the parts' places in a photo."""

import math
from dataclasses import dataclass, replace
from statistics import NormalDist

import cv2
import numpy as np

from partwise.arrays import Floats
from partwise.results import Pose3D

RIGHT_POSE = 0.1  # of the parts' span: a pose is right if their mean error is under this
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


@dataclass(frozen=True, eq=False)
class PoseFit:
    """A pose, with what tells how far it can be trusted."""

    pose: Pose3D
    parts_xy: Floats  # (K, 2) as they were given
    projected_xy: Floats  # (K, 2) where the pose puts them
    span_mm: float  # between the two parts that are farthest apart
    # The 3-D error that the parts' residuals and their own errors would cause, over the span.
    propagated_error: float


@dataclass(frozen=True)
class PoseCalibration:
    """The distribution of a pose's error, over the parts' span, as seen in held-out photos.

    Its logarithm is normal, about a line in the logarithm of the propagated error.
    """

    slope: float
    intercept: float
    spread: float  # 0 if there was nothing to learn from: a pose then has no confidence
    # A pose moves the 2-D parts only if it has this confidence, and if its reprojection error is
    # under this share of the object's size.
    min_confidence: float = 0.5
    max_reprojection: float = 0.05

    def apply(self, fit: PoseFit, size_px: float) -> tuple[Pose3D, Floats]:
        """The pose with its confidence and expected error, and the (K, 2) parts to report."""
        pose, confidence = fit.pose, 0.0
        if self.spread > 0:
            log_error = min(self.slope * math.log(fit.propagated_error) + self.intercept, 10)
            confidence = NormalDist(log_error, self.spread).cdf(math.log(RIGHT_POSE))
            error_mm = fit.span_mm * math.exp(log_error + self.spread**2 / 2)
            pose = replace(pose, confidence=confidence, error_mm=error_mm)
        close = pose.reprojection_px < self.max_reprojection * size_px
        trusted = close and confidence >= self.min_confidence
        return pose, fit.projected_xy if trusted else fit.parts_xy


def pose_error(parts_xyz_mm: Floats, first: Pose3D, second: Pose3D) -> float:
    """The mean distance in mm between (K, 3) parts under two poses."""
    placed = [
        parts_xyz_mm @ np.reshape(pose.rotation, (3, 3)).T + pose.translation_mm
        for pose in (first, second)
    ]
    return float(np.linalg.norm(np.subtract(*placed), axis=1).mean())


def solve_pose(
    parts_xyz_mm: Floats,
    parts_xy: Floats,
    spread_px: Floats,
    camera_matrix: tuple[float, ...],
    distortion: tuple[float, ...] = (),
) -> PoseFit | None:
    """The pose that best explains (K, 2) parts of (K,) uncertainty.

    It starts from SQPnP's global solution (Terzakis and Lourakis, 2020), then takes Gauss-Newton
    steps in which a part counts by its precision, and less if the others contradict it.
    None if the parts can't fix a pose.
    """
    if len(parts_xy) < _FEWEST_PARTS:
        return None
    camera, lens = np.reshape(camera_matrix, (3, 3)), np.array(distortion or [0.0] * 4)
    try:
        solved, turn, shift = cv2.solvePnP(
            parts_xyz_mm, parts_xy, camera, lens, flags=cv2.SOLVEPNP_SQPNP
        )
    except cv2.error:  # the parts lie on a line, or on one spot
        return None
    pose = np.concatenate([turn, shift]).ravel() if solved else np.full(6, np.nan)
    for step in range(_STEPS + 1):
        if not np.isfinite(pose).all():
            return None
        placed, slopes = cv2.projectPoints(parts_xyz_mm, pose[:3], pose[3:], camera, lens)
        errors = parts_xy - placed[:, 0]
        outlier_variance = (errors**2).sum(axis=1) / _OUTLIER**2 if step > 1 else 0
        weights = 1 / (spread_px**2 + outlier_variance)
        if step < _STEPS:
            weighted = slopes[:, :6].T * np.repeat(weights, 2)
            curvature = weighted @ slopes[:, :6] + 1e-9 * np.eye(6)
            pose = pose + np.linalg.solve(curvature, weighted @ errors.ravel())
    rotation = tuple(cv2.Rodrigues(pose[:3])[0].ravel().tolist())
    error_px = float(np.sqrt(np.average((errors**2).sum(axis=1), weights=1 / spread_px**2)))
    span_mm = float(np.linalg.norm(parts_xyz_mm[:, None] - parts_xyz_mm, axis=2).max())
    # Residuals that are larger than the parts' own errors show that those were underrated.
    misfit = (weights * (errors**2).sum(axis=1)).sum() / (2 * len(errors) - 6)
    covariance = np.linalg.inv(curvature) * (1 + misfit)
    variance = np.trace(covariance[3:, 3:]) / span_mm**2 + np.trace(covariance[:3, :3]) / 6
    found = Pose3D(rotation, tuple(pose[3:].tolist()), error_px)
    return PoseFit(found, parts_xy, parts_xy - errors, span_mm, math.sqrt(abs(variance) + 1e-12))
