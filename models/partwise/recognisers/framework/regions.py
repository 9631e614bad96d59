"""The part of a photo that a request asks about: x, y, width and height."""

from collections.abc import Sequence

import numpy as np

from partwise.arrays import Bools, Floats
from partwise.errors import OptionError, PhotoOptionError

Region = tuple[float, ...]


def check_region(numbers: Sequence[float]) -> Region:
    if len(numbers) != 4 or not np.isfinite(numbers).all() or min(numbers[2:]) <= 0:
        raise OptionError(
            f"region is {list(numbers)[:8]}; give its x, y, width and height in pixels, such as "
            "100, 50, 400 and 300."
        )
    return tuple(map(float, numbers))


def holds(region: Region, points_xy: Floats) -> Bools:
    """Which (N, 2) points lie in it. Regions that adjoin share none."""
    near, far = np.reshape(region, (2, 2)).cumsum(axis=0)
    return ((points_xy >= near) & (points_xy < far)).all(axis=1)


def searched_window(region: Region | None, margin: float, width: int, height: int) -> Region | None:
    """The region with a margin, for the objects that reach out of it, within the photo."""
    if region is None:
        return None
    near, far = np.reshape(region, (2, 2)).cumsum(axis=0)
    if (near >= (width, height)).any() or (far <= 0).any():
        raise PhotoOptionError(f"region lies outside this photo of {width}×{height}.")
    near, far = np.clip([near - margin, far + margin], 0, (width, height))
    return (*near.tolist(), *(far - near).tolist())
