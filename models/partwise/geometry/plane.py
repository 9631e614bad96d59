"""From pixels to millimetres on a plane: a lens's distortion, then a homography."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import cv2
import numpy as np

from partwise.arrays import Floats
from partwise.errors import PhotoOptionError
from partwise.saving import replacing

_UNDISTORTING = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 1e-6


@dataclass(frozen=True)
class PlaneCalibration:
    """Where the pixels of one fixed camera lie on one plane. Made by `calibrate_plane`.

    Its errors are the root mean square to expect of a new point, judged by its own points' misfit.
    They are None for four points, which any homography fits exactly.
    """

    width: int
    height: int
    homography: tuple[float, ...]  # 9 numbers by rows, from undistorted pixels to millimetres
    camera_matrix: tuple[float, ...]  # that `distortion` goes with; one view leaves its focus open
    distortion: tuple[float, ...]  # k1, k2, p1, p2 and k3, as in OpenCV
    from_board: bool  # its frame is a board's, and not that of pairs of points
    points: int
    mm_per_px: float  # at the middle of the points
    error_mm: float | None = None
    error_px: float | None = None

    def __post_init__(self) -> None:
        lengths = len(self.homography), len(self.camera_matrix), len(self.distortion)
        if lengths != (9, 9, 5) or not np.linalg.det(np.reshape(self.homography, (3, 3))):
            raise ValueError("its matrices have the wrong size, or no inverse")
        if min(self.camera_matrix[0], self.camera_matrix[4]) <= 0:
            raise ValueError("its focal length is not positive")

    def to_mm(self, pixels_xy: Floats) -> Floats:
        """(..., 2) pixels to (..., 2) millimetres."""
        pixels = np.asarray(pixels_xy, np.float64)
        if not pixels.size:
            return pixels
        ideal = undistorted(pixels.reshape(-1, 2), self.camera_matrix, self.distortion)
        homography = np.reshape(self.homography, (3, 3))
        return cv2.perspectiveTransform(ideal[None], homography).astype(float).reshape(pixels.shape)

    def check_size(self, width: int, height: int) -> None:
        """Raise `OptionError` for a photo of another size, which may be a crop or a resampling."""
        if (width, height) != (self.width, self.height):
            raise PhotoOptionError(
                f"The photo is {width}×{height}, and the calibration is for {self.width}×"
                f"{self.height}. Send photos as the camera gave the calibration's, or calibrate "
                "again."
            )

    def save(self, path: str | Path) -> None:
        """Write it as JSON, for `load_calibration`."""
        with replacing(Path(path)) as draft:
            draft.write_text(json.dumps(asdict(self), indent=2, allow_nan=False))


def undistorted(
    pixels_xy: Floats, camera_matrix: tuple[float, ...], distortion: tuple[float, ...]
) -> Floats:
    """Where (N, 2) pixels would lie under a lens with no distortion."""
    camera = np.reshape(camera_matrix, (3, 3))
    return (
        cv2.undistortPoints(
            pixels_xy[:, None], camera, np.array(distortion), P=camera, criteria=_UNDISTORTING
        )
        .astype(float)
        .reshape(-1, 2)
    )
