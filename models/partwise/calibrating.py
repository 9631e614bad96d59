"""Calibrates a plane from a board or from pairs of points, and opens a stored calibration."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from partwise.arrays import Floats, to_points
from partwise.bundle.trees import from_tree
from partwise.data.images import open_picture
from partwise.errors import CalibrationError
from partwise.geometry.boards import Board, find_corners
from partwise.geometry.plane import PlaneCalibration, undistorted
from partwise.limits import MAX_CALIBRATION_PAIRS, MAX_PIXELS
from partwise.model import Image

Lens = tuple[tuple[float, ...], tuple[float, ...]]  # a camera matrix, and its distortion


class _LensModel(NamedTuple):
    flags: int  # for OpenCV
    parameters: int  # beyond a homography's 8
    fewest_points: int


_RADIAL = (
    cv2.CALIB_USE_INTRINSIC_GUESS
    | cv2.CALIB_FIX_ASPECT_RATIO
    | cv2.CALIB_ZERO_TANGENT_DIST
    | cv2.CALIB_FIX_K3
)
# Ever freer lenses. Each must cut the error by a tenth to be chosen.
_LENSES = (
    _LensModel(_RADIAL | cv2.CALIB_FIX_PRINCIPAL_POINT | cv2.CALIB_FIX_K2, 1, 7),
    _LensModel(_RADIAL | cv2.CALIB_FIX_PRINCIPAL_POINT, 2, 20),
    _LensModel(_RADIAL, 4, 30),
)
_GAIN = 0.9
_LEAST_BREADTH = 0.02  # of their length: points that spread less lie on a line
_MOST_ERROR = 0.02  # of the photo's longer side: more is a slip, and not a lens or a shaky hand


def calibrate_plane(
    image: Image | None = None,
    *,
    board: Board | None = None,
    pairs: Sequence[Sequence[float]] | None = None,
    size: Sequence[int] | None = None,
) -> PlaneCalibration:
    """Calibrate from a photo of a `board`, from `pairs`, or from both.

    Each pair is x and y in pixels, then x and y in millimetres. They need a photo from the camera,
    or its `size` as width and height. With both, the board gives the lens and the pairs give the
    frame. Distortion is fitted where that lowers the error. Raises `CalibrationError` or
    `ImageError`.
    """
    if board is None and pairs is None:
        raise CalibrationError("A calibration needs a board, or four or more pairs of points.")
    if image is not None:
        picture = open_picture(image)
        if size is not None and tuple(size) != (picture.width, picture.height):
            raise CalibrationError("The size is not the photo's. Give only the photo.")
        size = picture.width, picture.height
    elif board or size is None:
        raise CalibrationError("Give a photo from the camera or, with pairs alone, its size.")
    if len(size) != 2 or min(size) < 1 or size[0] * size[1] > MAX_PIXELS:
        raise CalibrationError(f"The size is {list(size)}; give a photo's width and height.")
    sides, lens = (int(size[0]), int(size[1])), None
    if board:
        plane = _best_fit(*find_corners(picture.pixels(), board), sides)
        if pairs is None:
            return replace(plane, from_board=True)
        lens = plane.camera_matrix, plane.distortion
    return _best_fit(*_checked_pairs(pairs, sides), sides, lens)


def load_calibration(path: str | Path) -> PlaneCalibration:
    """Open what `PlaneCalibration.save` wrote. Raises `CalibrationError`."""
    try:
        return from_tree(json.loads(Path(path).read_bytes()), PlaneCalibration)
    except OSError as error:
        raise CalibrationError(f"'{path}' can't be read: {error.strerror}.") from error
    except (ValueError, TypeError, RecursionError) as error:
        raise CalibrationError(
            f"'{path}' is not a calibration. Give the file that `partwise calibrate` wrote."
        ) from error


def _checked_pairs(pairs: object, size: tuple[int, int]) -> tuple[Floats, Floats]:
    try:
        table = np.array(pairs, float)
    except (ValueError, TypeError):
        table = np.zeros(0)
    if table.shape[1:] != (4,) or not (abs(table) < 1e9).all():
        raise CalibrationError("Each pair is 4 numbers: x and y in pixels, then in millimetres.")
    if not 4 <= len(table) <= MAX_CALIBRATION_PAIRS:
        raise CalibrationError(
            f"There are {len(table):,} pairs; give from 4 to {MAX_CALIBRATION_PAIRS:,}."
        )
    if len(outside := np.flatnonzero(((table[:, :2] < 0) | (table[:, :2] > size)).any(axis=1))):
        raise CalibrationError(
            f"Pair {outside[0] + 1} lies outside a photo of {size[0]}×{size[1]}. Give the pixels "
            "first, then the millimetres."
        )
    return table[:, :2].copy(), table[:, 2:].copy()


def _best_fit(
    pixels: Floats, places_mm: Floats, size: tuple[int, int], lens: Lens | None = None
) -> PlaneCalibration:
    if not (_spans_a_plane(pixels) and _spans_a_plane(places_mm)):
        raise CalibrationError(
            "All of the points, or all but one, lie on a line. Spread them over the work area."
        )
    best = _fit(pixels, places_mm, size, lens or _ideal_lens(size))
    for model in _LENSES:
        if not lens and len(pixels) >= model.fewest_points:
            other = _fit(pixels, places_mm, size, model)
            if other and (not best or (other.error_mm or 0) < _GAIN * (best.error_mm or 0)):
                best = other
    if not best or (best.error_px or 0) > _MOST_ERROR * max(size):
        raise CalibrationError(
            "The points fit no view of a plane. Look for one that is mistyped, or for two that "
            "are exchanged."
        )
    return best


def _fit(
    pixels: Floats, places_mm: Floats, size: tuple[int, int], lens: Lens | _LensModel
) -> PlaneCalibration | None:
    """With a known lens, or with one that is fitted too."""
    parameters = 8
    centre = places_mm.mean(axis=0)  # OpenCV fits in single precision, and a robot's zero is far
    if isinstance(lens, _LensModel):
        parameters += lens.parameters
        solid = np.pad(places_mm - centre, [(0, 0), (0, 1)]).astype(np.float32)
        guess = np.reshape(_ideal_lens(size)[0], (3, 3))
        try:
            _, camera, distortion, *_ = cv2.calibrateCamera(
                [solid], [pixels.astype(np.float32)], size, guess, np.zeros(5), flags=lens.flags
            )
        except cv2.error:  # the points leave the camera open
            return None
        if not (np.isfinite(distortion).all() and camera[0, 0] > 0):
            return None
        lens = tuple(camera.ravel().tolist()), tuple(distortion.ravel().tolist())
    ideal = undistorted(pixels.astype(np.float64), *lens)
    homography, _ = cv2.findHomography(ideal, places_mm - centre)
    if homography is None:
        return None
    depths = ideal @ homography[2, :2] + homography[2, 2]
    if not depths.min() * depths.max() > 0:  # the horizon runs between the points
        return None
    homography[:2] += np.outer(centre, homography[2])
    plane = PlaneCalibration(
        *size, tuple(homography.ravel().tolist()), *lens, False, len(pixels), 1
    )
    middle = pixels.mean(axis=0)
    steps = plane.to_mm(middle + np.eye(2)) - plane.to_mm(middle)
    plane = replace(plane, mm_per_px=float(abs(np.linalg.det(steps)) ** 0.5))
    if pixels.size <= parameters:
        return plane
    # Akaike's final prediction error. Leaving points out fails with few: four corners and their
    # middle leave three on a line.
    variance = np.mean(abs(to_points(plane.to_mm(pixels) - places_mm)) ** 2)
    error_mm = float(np.sqrt(variance * (pixels.size + parameters) / (pixels.size - parameters)))
    return replace(plane, error_mm=error_mm, error_px=error_mm / plane.mm_per_px)


def _ideal_lens(size: tuple[int, int]) -> Lens:
    focal = float(max(size))
    return (focal, 0.0, size[0] / 2, 0.0, focal, size[1] / 2, 0.0, 0.0, 1.0), (0.0,) * 5


def _spans_a_plane(points: Floats) -> bool:
    """Whether they fix a homography: no line holds all of them, or all but one."""
    if len(points) < 4:
        return False
    centred, count = points - points.mean(axis=0), len(points)
    scatters = centred.T @ centred - centred[:, :, None] * centred[:, None] * count / (count - 1)
    least, most = np.linalg.eigvalsh(scatters).T  # without each point in turn
    return bool((least > _LEAST_BREADTH**2 * most + 1e-12).all())
