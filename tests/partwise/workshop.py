"""Flat things on a bench. They are quick to draw by the hundred, and can be mirrored or spoilt."""

from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from partwise.arrays import to_xy
from partwise.data import Dataset, Label, ObjectClass, Photo
from partwise.evaluation.metrics import evaluate

DARK, WHITE, RED, BLUE = (25, 25, 30), (240, 240, 240), (210, 40, 40), (40, 70, 200)


@dataclass(frozen=True)
class Thing:
    """Points are complex, in pixels about the thing's middle."""

    name: str
    outline: tuple
    colour: tuple
    discs: tuple  # each a centre, a radius and a colour
    parts: dict
    flip_idx: tuple | None = None

    @property
    def object_class(self):
        return ObjectClass(self.name, tuple(self.parts), flip_idx=self.flip_idx)


@dataclass(frozen=True)
class Placed:
    thing: Thing
    centre: complex
    angle_deg: float = 0
    scale: float = 1
    mirrored: bool = False

    def place(self, points):
        points = -np.conj(points) if self.mirrored else np.asarray(points)
        return self.centre + self.scale * np.exp(1j * np.radians(self.angle_deg)) * points

    @property
    def label(self):
        outline, parts = to_xy(self.place(self.thing.outline)), self.thing.parts
        order = self.thing.flip_idx if self.mirrored and self.thing.flip_idx else range(len(parts))
        parts_xy = to_xy(self.place(np.array([*parts.values()], complex)))[list(order)]
        box = *outline.min(axis=0).tolist(), *np.ptp(outline, axis=0).tolist()
        return Label(self.thing.name, box, parts_xy, np.full(len(parts), 2))


def ring(count, radius):
    return tuple(radius * np.exp(2j * np.pi * np.arange(count) / count))


_HOLES = {"heel": -21 + 11j, "toe": 21 + 11j, "top": -21 - 12j}
BRACKET = Thing(
    "bracket",
    (-30 - 21j, -12 - 21j, -12 + 2j, 30 + 2j, 30 + 20j, -30 + 20j),
    (205, 170, 70),
    tuple((point, 4.5, DARK) for point in _HOLES.values()),
    _HOLES | {"notch": -12 + 2j},
)
NUT = Thing(
    "nut",
    ring(6, 28),
    (190, 195, 200),
    ((0, 12, DARK),),
    {f"corner {n}": point for n, point in enumerate(ring(6, 28))},
)
WASHER = replace(NUT, outline=ring(48, 26))
STRIP = Thing(
    "strip",
    (-150 - 12j, 150 - 12j, 150 + 12j, -150 + 12j),
    WHITE,
    ((-120, 8, BLUE), (20, 6, RED), (60, 6, RED)),
    {},
)
# Seen from the side, so its mirror image is another shape; and from above, so it is the same.
DOG = Thing(
    "dog",
    (
        -30 - 8j,
        12 - 8j,
        16 - 28j,
        34 - 22j,
        22,
        22 + 26j,
        8 + 26j,
        6j,
        -16 + 6j,
        -18 + 26j,
        -30 + 26j,
    ),
    (170, 110, 60),
    ((24 - 20j, 4, WHITE), (15 + 21j, 4, DARK), (-24 + 21j, 4, DARK)),
    {"eye": 24 - 20j, "tail": -30 - 8j, "left_paw": 15 + 21j, "right_paw": -24 + 21j},
    (0, 1, 3, 2),
)
MOTH = Thing(
    "moth",
    (-30j, 30 + 14j, 6 + 10j, 28j, -6 + 10j, -30 + 14j),
    (110, 190, 170),
    ((-20j, 4, RED), (18 + 7j, 4, BLUE), (-18 + 7j, 4, BLUE)),
    {"head": -20j, "tail": 28j, "port": -18 + 7j, "starboard": 18 + 7j},
    (0, 1, 3, 2),
)


def photo_of(pixels, labels, name="photo.jpg", quality=92):
    content = cv2.imencode(".jpg", pixels[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return Photo(name, *pixels.shape[1::-1], partial(bytes, content), tuple(labels))


def bench(seed, placed, size=(320, 240)):
    """A photo of the things, the later ones on top. Those with no name get no label."""
    rng = np.random.default_rng(seed)
    stains = rng.normal(0, 9, (size[1] // 16, size[0] // 16, 1)) + rng.uniform(80, 115, 3)
    pixels = cv2.resize(stains.clip(0, 255).astype(np.uint8), size, interpolation=cv2.INTER_CUBIC)
    smooth = {"lineType": cv2.LINE_AA, "shift": 4}

    def fixed(points):
        return (16 * (to_xy(points) - 0.5)).round().astype(np.int32)

    for each in placed:
        outline = fixed(each.place(each.thing.outline))
        cv2.fillPoly(pixels, [outline], each.thing.colour, **smooth)
        cv2.polylines(pixels, [outline], True, (50, 50, 50), **smooth)
        for centre, radius, colour in each.thing.discs:
            disc = fixed(each.place(centre + np.array(ring(24, radius))))
            cv2.fillPoly(pixels, [disc], colour, **smooth)
    labels = (each.label for each in placed if each.thing.name)
    return photo_of(pixels, labels, f"bench_{seed}.jpg")


def pairs_of(first, second, count=10, lean_deg=10, seed=0):
    """Photos of two things, side by side and nearly upright."""
    rng = np.random.default_rng(seed)

    def placed(thing, x):
        centre = complex(x + rng.uniform(-25, 25), rng.uniform(60, 180))
        return Placed(thing, centre, rng.uniform(-lean_deg, lean_deg), rng.uniform(0.9, 1.1))

    return [
        bench(1000 * (seed + 1) + n, [placed(first, 80), placed(second, 240)]) for n in range(count)
    ]


def dataset_of(things, photos):
    return Dataset(tuple(thing.object_class for thing in things), tuple(photos))


def score(model, *photos, **settings):
    pairs = [(photo, model.detect(photo.read(), **settings)) for photo in photos]
    return evaluate(pairs, model.classes, model.threshold)
