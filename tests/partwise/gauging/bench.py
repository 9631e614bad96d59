"""A drawn workbench: stamped plates and boards on a plane in millimetres, under a camera.

Points are complex. Pixels count from the photo's corner.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from partwise.arrays import to_points, to_xy
from partwise.data.dataset import Dataset, Label, ObjectClass, Photo
from partwise.turned_box import TurnedBox


@dataclass(frozen=True)
class Plate:
    """An outline, clockwise as seen, with round holes. Its parts are the named points."""

    name: str
    outline: tuple
    holes: tuple
    radius: float
    parts: dict


HOLES = {"pivot": -18 - 6j, "pin": 17 - 7j, "stop": -15 + 8j}
LEVER = Plate(
    "lever", (-26 - 14j, 27 - 14j, 27 + 1j, -8 + 16j, -26 + 16j), (*HOLES.values(),), 3, HOLES
)
CORNERS = tuple(22 * np.exp(2j * np.pi * np.arange(6) / 6))
NUT = Plate("nut", CORNERS, (0,), 10, {f"corner{i}": point for i, point in enumerate(CORNERS)})
_BORES = {"heel": -20 + 11j, "toe": 20 + 11j, "top": -20 - 12j}
_ELL = -28 - 20j, -12 - 20j, -12 + 3j, 28 + 3j, 28 + 19j, -28 + 19j
BRACKET = Plate("bracket", _ELL, (*_BORES.values(),), 3, _BORES)
_TEETH = np.exp(2j * np.pi * np.arange(48) / 48) * np.resize([27, 27, 22, 22], 48)
_PINS = {"drive": 13 + 0j, "idle": -6 + 12j, "index": -11 - 4j}
GEAR = Plate("gear", tuple(_TEETH), (*_PINS.values(),), 3, _PINS)


@dataclass(frozen=True)
class Camera:
    """It looks at the plane's origin, where a millimetre is about two pixels."""

    tilt_deg: float = 0
    k1: float = 0
    size: tuple = (480, 360)
    px_per_mm: float = 2

    @cached_property
    def matrix(self):
        return np.array([[500, 0, self.size[0] / 2], [0, 500, self.size[1] / 2], [0, 0, 1]])

    @cached_property
    def _view(self):
        """From the plane to the directions of rays."""
        turn = cv2.Rodrigues(np.radians(self.tilt_deg) * np.array([0.8, 0.6, 0]))[0]
        return np.column_stack([turn[:, :2], [0, 0, 500 / self.px_per_mm]])

    def project(self, points):
        rays = _mapped(self._view, np.asarray(points))
        return complex(*self.size) / 2 + 500 * rays * (1 + self.k1 * abs(rays) ** 2)

    @cached_property
    def places(self):
        """(h, w) the point of the plane at each pixel's centre."""
        columns, rows = np.meshgrid(*(np.arange(side) + 0.5 - side / 2 for side in self.size))
        rays = seen = (columns + 1j * rows) / 500
        for _ in range(12):
            rays = seen / (1 + self.k1 * abs(rays) ** 2)
        return _mapped(np.linalg.inv(self._view), rays)

    def photo(self, plate, poses, seed=0, holes=None):
        """Plates at (centre, degrees) poses, later ones on top."""
        rng = np.random.default_rng(seed)
        grey = np.full(self.places.shape, rng.uniform(50, 80))
        outline = np.array(plate.outline)
        for pose in poses:
            near = abs(self.places - pose[0]) < abs(outline).max() + 2
            own = ((self.places[near] - pose[0]) / _turn(pose))[:, None]
            depth = _depth(outline, own)
            to_holes = abs(own - np.array(plate.holes if holes is None else holes)) - plate.radius
            cover = (0.5 + self.px_per_mm * np.minimum(depth, to_holes.min(axis=1))).clip(0, 1)
            grey[near] += cover * (rng.uniform(160, 200) - grey[near])
        return _exposed(grey, rng)

    def board(self, pattern, square_mm, squares, corner):
        """A grey image of a board of so many squares, laid with its first corner at `corner`."""
        fine = pattern.shape[1] / (squares[0] * square_mm)
        places = to_xy(((self.places - corner) * fine - (0.5 + 0.5j)).astype(np.complex64))
        blurred = cv2.GaussianBlur(np.pad(pattern, 20, constant_values=255), (0, 0), fine / 4)
        grey = cv2.remap(blurred, places + 20, None, cv2.INTER_LINEAR, borderValue=255)
        return _exposed(30 + 0.75 * grey, np.random.default_rng(0))

    def parts(self, plate, pose):
        return self.project(placed(plate.parts.values(), pose))

    def dataset(self, plate, trays, shift=0.0):
        """A labelled photo of each list of poses. `shift` is added to the labels' x and y."""
        photos = []
        for seed, poses in enumerate(trays):
            labels = []
            for pose in poses:
                outline = to_xy(self.project(placed(plate.outline, pose)))
                box = *outline.min(axis=0), *np.ptp(outline, axis=0)
                parts = to_xy(self.parts(plate, pose)) + shift
                labels.append(Label(plate.name, box, parts, np.full(len(parts), 2)))
            content = png(self.photo(plate, poses, seed))
            photos.append(Photo(f"{seed}.png", *self.size, content.__bytes__, tuple(labels)))
        return Dataset((ObjectClass(plate.name, tuple(plate.parts)),), tuple(photos))

    def turned_dataset(self, plate, trays):
        """As `dataset`, with turned boxes in place of parts."""
        photos = []
        for photo, poses in zip(self.dataset(plate, trays).photos, trays, strict=True):
            labels = (
                Label(plate.name, x.box_xywh, np.zeros((0, 2)), np.zeros(0, int), turned_box=box)
                for x, box in zip(
                    photo.labels, (self.turned_box(plate, p) for p in poses), strict=True
                )
            )
            photos.append(replace(photo, labels=tuple(labels)))
        return Dataset((ObjectClass(plate.name),), tuple(photos))

    def turned_box(self, plate, pose):
        xy = to_xy(np.array(plate.outline))
        own = TurnedBox(*(xy.min(axis=0) + xy.max(axis=0)) / 2, *np.ptp(xy, axis=0), 0)
        return TurnedBox.of_corners(self.project(placed(own.corners, pose))).lengthwise()


def chessboard(squares):
    cells = np.indices(squares[::-1]).sum(axis=0) % 2
    return np.kron(cells, np.full((80, 80), 255)).astype(np.uint8)


def placed(points, pose):
    return pose[0] + _turn(pose) * np.array(list(points))


def scattered(seed):
    """Four poses that don't touch, at any angle."""
    rng = np.random.default_rng(seed)
    centres = np.array([-50 - 38j, 50 - 38j, -50 + 38j, 50 + 38j]) + to_points(rng.random((4, 2)))
    return list(zip(centres, rng.uniform(-180, 180, 4), strict=True))


def parts_of(found):
    return np.array([complex(part.x, part.y) for part in found.parts])


def nearest(objects, point):
    return min(objects, key=lambda found: abs(parts_of(found).mean() - point))


def png(pixels):
    return cv2.imencode(".png", pixels)[1].tobytes()


def _depth(outline, points):
    """How far (N, 1) points lie inside an outline."""
    sides, offsets = np.roll(outline, -1) - outline, points - outline
    distances = abs(offsets - sides * (offsets / sides).real.clip(0, 1)).min(axis=1)
    winding = np.angle((offsets - sides) * offsets.conj()).sum(axis=1)
    return np.where(abs(winding) > np.pi, distances, -distances)


def _turn(pose):
    return np.exp(1j * np.radians(pose[1]))


def _mapped(homography, points):
    x, y, z = np.tensordot(homography, [points.real, points.imag, np.ones(points.shape)], 1)
    return (x + 1j * y) / z


def _exposed(grey, rng):
    grey = cv2.GaussianBlur(grey, (0, 0), 0.7) + rng.normal(0, 2, grey.shape)
    return grey.clip(0, 255).round().astype(np.uint8)[..., None].repeat(3, axis=2)
