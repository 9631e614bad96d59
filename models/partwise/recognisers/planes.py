"""Adds millimetres on a calibrated plane to a reply."""

from dataclasses import replace

import numpy as np

from partwise.arrays import Points, to_points, to_xy
from partwise.geometry.plane import PlaneCalibration
from partwise.geometry.shapes import ShapeModel
from partwise.recognisers.base import Recogniser
from partwise.results import Detections, FoundObject, PlanePoint, PlanePose


def on_plane(found: Detections, plane: PlaneCalibration, recogniser: Recogniser) -> Detections:
    """The reply with a `plane` for each object, and for each of their parts."""
    shapes, shifts = recogniser.shapes, recogniser.label_shifts
    # A board's corners count from a pixel's corner. Pairs count as the replies that gave them.
    objects = (
        _placed(each, plane, shapes.get(name), shifts.get(name, 0) * plane.from_board)
        for each in found.objects
        for name in [each.class_name]
    )
    return replace(found, objects=tuple(objects))


def _placed(
    found: FoundObject, plane: PlaneCalibration, shape: ShapeModel | None, shift: float
) -> FoundObject:
    def to_mm(points: Points) -> Points:
        return to_points(plane.to_mm(to_xy(points) - shift))

    def mapped(x: float, y: float, angle_deg: float) -> tuple[complex, complex, bool]:
        """A pose's place and heading on the plane, and whether the plane's axes are mirrored."""
        steps = np.exp(1j * np.radians(angle_deg)) * np.array([0, 1, 1j])
        place, ahead, aside = to_mm(complex(x, y) + steps)
        return place, ahead - place, ((aside - place) / (ahead - place)).imag < 0

    pixels = np.array([complex(part.x, part.y) for part in found.parts], complex)
    pixels = found.turned_box.corners if found.turned_box else pixels
    parts = to_mm(pixels)
    place, heading, mirrored = mapped(found.pose.x, found.pose.y, found.pose.angle_deg)
    if shape and shape.aligned:
        # A tilted camera foreshortens the object, which biases a pose that is fitted in pixels.
        # The bias is how far the parts' pose in pixels falls from their pose on the plane.
        biased_place, biased_heading, _ = mapped(*shape.poses(pixels[None])[0, :3])
        x, y, angle_deg, _ = shape.poses((parts.conj() if mirrored else parts)[None])[0]
        sign = -1 if mirrored else 1
        place += complex(x, sign * y) - biased_place
        heading *= np.exp(1j * np.radians(sign * angle_deg)) / biased_heading
    order = len(shape.namings) if shape else 1
    angle_deg = np.angle((heading / abs(heading)) ** order, deg=True) / order
    return replace(
        found,
        plane=PlanePose(float(place.real), float(place.imag), float(angle_deg)),
        parts=tuple(
            replace(part, plane=PlanePoint(*xy))
            for part, xy in zip(found.parts, to_xy(parts).tolist(), strict=False)
        ),
    )
