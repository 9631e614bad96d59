"""Rectangles at any angle, as labels and replies have them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from partwise.arrays import Points

# A model learns a turned box as these landmarks: clockwise, and first along a long side.
CORNERS = ("box_corner_1", "box_corner_2", "box_corner_3", "box_corner_4")
_UNIT = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j]) / 2


@dataclass(frozen=True, slots=True)
class TurnedBox:
    """A rectangle about its centre, turned clockwise by `angle_deg`, as OpenCV's `RotatedRect`."""

    centre_x: float
    centre_y: float
    width: float
    height: float
    angle_deg: float

    @classmethod
    def of_box(cls, box_xywh: tuple[float, float, float, float]) -> Self:
        """An upright box, at the angle 0."""
        x, y, width, height = box_xywh
        return cls(x + width / 2, y + height / 2, width, height, 0.0)

    @classmethod
    def of_corners(cls, corners: Points) -> Self:
        """The rectangle nearest to (4,) corners, which run clockwise and first along its width."""
        first, second, third, fourth = corners.tolist()
        along, down = (second - first + third - fourth) / 2, (third - second + fourth - first) / 2
        angle = np.angle(abs(along) * along - 1j * abs(down) * down)  # the longer side says more
        centre, back = complex(corners.mean()), complex(np.exp(-1j * angle))
        sides = abs((along * back).real), abs((down * back).imag)
        return cls(centre.real, centre.imag, *sides, float(np.degrees(angle)))

    @property
    def corners(self) -> Points:
        """(4,) as x + iy, clockwise from the one that is at the top left before the turn."""
        upright = _UNIT.real * self.width + 1j * _UNIT.imag * self.height
        turn = np.exp(1j * np.radians(self.angle_deg))
        return np.asarray(complex(self.centre_x, self.centre_y) + turn * upright)

    def lengthwise(self) -> "TurnedBox":
        """The same rectangle, with its longer side as `width` and an angle from -90° to 90°."""
        angle_deg = (self.angle_deg + 90 * (self.height > self.width) + 90) % 180 - 90
        height, width = sorted((self.width, self.height))
        return TurnedBox(self.centre_x, self.centre_y, width, height, angle_deg)
