"""Finds the corners of a printed chessboard or ChArUco board in a photo."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from partwise.arrays import Floats, Pixels, to_points
from partwise.errors import CalibrationError

_MOST_SQUARES = 60
_SEARCH_PX = 1600  # a larger photo is searched in small, and its corners are then refined in full
_FEWEST_CORNERS = 6
_REFINING = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 40, 1e-3


@dataclass(frozen=True)
class Board:
    """A chessboard of so many squares or, with `marker_mm`, a ChArUco board as OpenCV draws it.

    A chessboard's origin is its top left inner corner in the photo, with x to the right and y down.
    A ChArUco board's is its own top left outer corner, however it lies.
    """

    columns: int
    rows: int
    square_mm: float
    marker_mm: float | None = None
    dictionary: str = "4X4_250"  # of the markers, as OpenCV names it after `DICT_`

    def __post_init__(self) -> None:
        if not all(4 <= side <= _MOST_SQUARES for side in (self.columns, self.rows)):
            raise CalibrationError(
                f"The board is {self.columns}×{self.rows}; give its squares each way, from 4 to "
                f"{_MOST_SQUARES}."
            )
        if not 1e-6 < self.square_mm < 1e6:
            raise CalibrationError(f"square_mm is {self.square_mm}; give the side of one square.")
        if self.marker_mm is not None and not 0.1 < self.marker_mm / self.square_mm < 1:
            raise CalibrationError(
                f"marker_mm is {self.marker_mm}; give a marker's side, which is under a square's."
            )
        if not hasattr(cv2.aruco, f"DICT_{self.dictionary}"):
            raise CalibrationError(
                f"OpenCV has no dictionary '{self.dictionary[:40]}'; give one such as 5X5_100."
            )


def find_corners(pixels: Pixels, board: Board) -> tuple[Floats, Floats]:
    """The (N, 2) inner corners that show: in pixels, and in millimetres on the board."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    reduction = math.ceil(max(grey.shape) / _SEARCH_PX)
    small = cv2.resize(grey, None, None, 1 / reduction, 1 / reduction, cv2.INTER_AREA)
    find = _chessboard if board.marker_mm is None else _charuco
    found, places_mm = find(np.asarray(small, np.uint8), board)
    if len(found) < _FEWEST_CORNERS:
        advice = (
            "Count its squares, not its corners, and show all of it, with a white margin."
            if board.marker_mm is None
            else "Check its dictionary, and that its columns and rows are not exchanged."
        )
        raise CalibrationError(
            f"No board of {board.columns}×{board.rows} squares was found in the photo. {advice}"
        )
    found = ((found + 0.5) * reduction - 0.5).astype(np.float32)
    # The window stays clear of the markers, and of the next corners.
    square_px = np.sort(abs(to_points(found) - to_points(found)[:, None]), axis=1)[:, 1].min()
    clear = 0.3 if board.marker_mm is None else 0.4 * (1 - board.marker_mm / board.square_mm)
    window = (int(np.clip(clear * square_px, 2, 15 * reduction)),) * 2
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), window[0] / 6)
    refined = cv2.cornerSubPix(smooth, found, window, (-1, -1), _REFINING)
    return refined.reshape(-1, 2) + 0.5, places_mm  # OpenCV counts from a pixel's centre


def _chessboard(grey: Pixels, board: Board) -> tuple[Floats, Floats]:
    size = board.columns - 1, board.rows - 1
    flags = cv2.CALIB_CB_EXHAUSTIVE | cv2.CALIB_CB_LARGER
    found, corners, layout = cv2.findChessboardCornersSBWithMeta(grey, size, flags)
    # A piece of a larger board would put the origin anywhere.
    if not found or sorted(layout.shape) != sorted(size):
        return np.zeros((0, 2)), np.zeros((0, 2))
    grid = corners.astype(float).reshape(*layout.shape, 2)
    turns = [np.rot90(side, turn) for side in (grid, grid[::-1]) for turn in range(4)]
    grid = max(turns, key=_uprightness)
    places = np.indices(grid.shape[:2])[::-1].reshape(2, -1).T
    return grid.reshape(-1, 2), places * float(board.square_mm)


def _uprightness(grid: Floats) -> float:
    """How nearly the rows of (h, w, 2) corners run to the right, and its columns down."""
    across, down = to_points(grid[[0, -1], [-1, 0]] - grid[0, 0])
    return across.real / abs(across) + down.imag / abs(down)


def _charuco(grey: Pixels, board: Board) -> tuple[Floats, Floats]:
    markers = cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, f"DICT_{board.dictionary}"))
    size, sides = (board.columns, board.rows), (board.square_mm, board.marker_mm or 0)
    pattern = cv2.aruco.CharucoBoard(size, *sides, markers)
    corners, ids, *_ = cv2.aruco.CharucoDetector(pattern).detectBoard(grey)
    if ids is None:
        return np.zeros((0, 2)), np.zeros((0, 2))
    places = np.asarray(pattern.getChessboardCorners(), np.float64)[ids.astype(int).ravel(), :2]
    return corners.astype(float).reshape(-1, 2), places
