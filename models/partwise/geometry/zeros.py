"""What a class's pose is measured from, so that training again doesn't move it."""

from dataclasses import dataclass

import numpy as np

from partwise.arrays import Floats, Points, check_shapes, to_points, to_xy


@dataclass(frozen=True, eq=False)
class Zero:
    """A class's parts at the pose 0, 0, 0° and scale 1, and any that are declared to set it."""

    parts: Points  # (K,) at size 1
    size_px: float
    origin: tuple[int, ...] = ()  # the pose's x and y are the middle of these parts
    direction: tuple[int, ...] = ()  # and its angle is that of the line to the middle of these

    def __post_init__(self) -> None:
        count = check_shapes(self, parts="K")["K"]
        if self.size_px <= 0 or not {*self.origin, *self.direction} <= {*range(count)}:
            raise ValueError("a zero has no size, or names a part that the class doesn't have")

    def declared(self, poses: Floats, parts: Points) -> Floats:
        """(N, 4) poses, with the places and angles that their (N, K) parts declare."""
        origins, angles = to_points(poses[:, :2]), poses[:, 2]
        if self.origin:
            origins = parts[:, self.origin].mean(axis=1)
        if self.direction:
            angles = np.angle(self.axes(parts), deg=True)
        return np.column_stack([to_xy(origins), angles, poses[:, 3]])

    def axes(self, parts: Points) -> Points:
        """(N,) to the direction's parts from the origin's, or else from the middle of all."""
        start = parts[:, self.origin] if self.origin else parts
        return parts[:, self.direction].mean(axis=1) - start.mean(axis=1)
