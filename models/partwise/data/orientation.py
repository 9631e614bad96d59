"""EXIF orientations 1 to 8: from pixels as they are stored to the upright image."""

import numpy as np

from partwise.arrays import Floats, Pixels

# Each orientation is a swap of the axes or none, and then a mirroring of x, y, both or neither.
_MIRRORS_X = (2, 3, 6, 7)
_MIRRORS_Y = (3, 4, 7, 8)


def swaps_sides(orientation: int) -> bool:
    return orientation >= 5


def turn_pixels(stored: Pixels, orientation: int) -> Pixels:
    """(H, W, 3) stored pixels to upright ones."""
    if orientation == 1:
        return stored
    import cv2  # many times as fast at this as NumPy, but slow to import

    pixels = cv2.transpose(stored) if swaps_sides(orientation) else stored
    mirror_x, mirror_y = orientation in _MIRRORS_X, orientation in _MIRRORS_Y
    if mirror_x or mirror_y:
        pixels = cv2.flip(pixels, -1 if mirror_x and mirror_y else int(mirror_x))
    return np.asarray(pixels, dtype=np.uint8)


def turn_points(stored_xy: Floats, orientation: int, upright_wh: tuple[int, int]) -> Floats:
    """(N, 2) positions in the stored pixels to positions in the upright image."""
    xy = stored_xy[:, ::-1] if swaps_sides(orientation) else stored_xy
    mirrored = [orientation in _MIRRORS_X, orientation in _MIRRORS_Y]
    return np.where(mirrored, np.subtract(upright_wh, xy), xy)
