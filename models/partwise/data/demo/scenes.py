"""Lays things on a desk, and labels them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from partwise.arrays import Bools, Pixels, Points, to_xy
from partwise.data.dataset import Dataset, Label, ObjectClass, Photo, Visibility
from partwise.data.demo.desks import desk
from partwise.data.demo.relief import Relief, light
from partwise.data.demo.things import THINGS, notes, odds_and_ends
from partwise.errors import OptionError

DEMO_CLASSES = tuple(
    ObjectClass(name, tuple(thing.parts), category_id)
    for category_id, (name, thing) in enumerate(THINGS.items(), start=1)
)
MAX_OBJECTS = 20
_CLUTTER_PER_PIXEL = 12 / (640 * 480)


@dataclass(frozen=True)
class Plant:
    """An object at a known pose. At scale 1 it is about 160 pixels long."""

    class_name: str
    x: float  # of the mean of its parts
    y: float
    angle_deg: float = 0.0  # clockwise on screen
    scale: float = 1.0
    covered: tuple[str, ...] = ()  # the parts that get a sticky note laid on them

    @property
    def turn(self) -> complex:
        return complex(self.scale * np.exp(1j * np.radians(self.angle_deg)))

    def place(self, points: Points) -> Points:
        """From the thing's own frame to the scene's."""
        centre = np.mean(list(THINGS[self.class_name].parts.values()))
        return complex(self.x, self.y) + self.turn * (points - centre)

    @property
    def parts(self) -> Points:
        return self.place(np.array(list(THINGS[self.class_name].parts.values())))

    @property
    def hull(self) -> Points:
        return self.place(THINGS[self.class_name].relief().hull)


def demo_scene(
    seed: int,
    *,
    size: tuple[int, int] = (640, 480),
    objects: int | Sequence[Plant] | None = None,
    max_turn_deg: float = 180.0,
    scale_range: tuple[float, float] = (0.8, 1.25),
    clutter: float = 1.0,
    cover: float = 0.25,
    classes: Sequence[str] | None = None,
) -> Photo:
    """Draw a labelled photo, `size` (width, height); the same arguments give the same photo.

    `objects` is a count from 0 to 20 (by default, one of each of `classes` and sometimes one more),
    or `Plant`s, which are drawn as they are given. Counted objects are turned up to `max_turn_deg`
    either way, keep apart as far as there is room, and have a part covered with chance `cover`.
    `clutter` scales the number of other things: 1 is twelve of them at 640×480, 0 is a bare desk.
    """
    # A stream for each job, so that turning one knob leaves the rest of the scene as it was.
    desk_rng, clutter_rng, object_rng, cover_rng = np.random.default_rng(seed).spawn(4)
    width, height = size
    names = [object_class.name for object_class in _chosen(classes)]
    if objects is None:
        objects = len(names) + int(desk_rng.spawn(1)[0].random() < 0.4)
    if not isinstance(objects, Sequence):
        if not 0 <= objects <= MAX_OBJECTS:
            raise OptionError(f"A demo scene holds 0 to {MAX_OBJECTS} objects, not {objects}.")
        order = np.resize(object_rng.permutation(names), objects).tolist()
        objects = _scatter(object_rng, order, size, max_turn_deg, scale_range, cover)
    _chosen([plant.class_name for plant in objects] or None)

    pixels = desk(desk_rng, width, height)
    lamp = complex(np.exp(1j * desk_rng.uniform(0, 2 * np.pi)))
    lay = partial(_lay, pixels, lamp)
    for _ in range(round(clutter * _CLUTTER_PER_PIXEL * width * height)):
        relief = odds_and_ends()[clutter_rng.integers(len(odds_and_ends()))]
        lay(relief, complex(*clutter_rng.uniform(0, size)), _any_turn(clutter_rng, 0.9, 1.3))

    parts = [plant.parts for plant in objects]
    hidden = [np.zeros(len(points), bool) for points in parts]
    for above, plant in enumerate(objects):
        origin = complex(plant.place(np.zeros(1, complex))[0])
        lay(THINGS[plant.class_name].relief(), origin, plant.turn, parts[:above], hidden[:above])
    for plant, points in zip(objects, parts, strict=True):
        for name, point in zip(THINGS[plant.class_name].parts, points, strict=True):
            if name in plant.covered:
                note = notes()[cover_rng.integers(len(notes()))]
                centre = point + _any_turn(cover_rng, 0, 8) * plant.scale
                lay(note, centre, _any_turn(cover_rng, 0.8, 1) * plant.scale, parts, hidden)

    labels = [_label(*each, size) for each in zip(objects, parts, hidden, strict=True)]
    read = partial(bytes, _photograph(desk_rng, pixels, lamp))
    return Photo(f"scene_{seed}.jpg", width, height, read, tuple(filter(None, labels)))


def demo_dataset(photos: int = 24, seed: int = 0, classes: Sequence[str] | None = None) -> Dataset:
    """Labelled scenes of `classes` ("valve" and "pliers" by default). Every eighth has no object.

    Its scenes are never those of `demo_scene(n)` with a small `n`, so those are fit to test on.
    """
    seeds = np.random.default_rng(seed).integers(2**32, 2**62, photos).tolist()
    scenes = (
        replace(
            demo_scene(scene_seed, objects=0 if n % 8 == 7 else None, classes=classes),
            name=f"demo_{n:03}.jpg",
        )
        for n, scene_seed in enumerate(seeds)
    )
    return Dataset(_chosen(classes), tuple(scenes))


def _chosen(names: Sequence[str] | None) -> tuple[ObjectClass, ...]:
    if names is not None and (not names or set(names) - set(THINGS)):
        raise OptionError(f"The demo's classes are {list(THINGS)}; {names!r} is no list of them.")
    return tuple(each for each in DEMO_CLASSES if names is None or each.name in names)


def _any_turn(rng: np.random.Generator, least: float, most: float) -> complex:
    return complex(rng.uniform(least, most) * np.exp(1j * rng.uniform(0, 2 * np.pi)))


def _scatter(
    rng: np.random.Generator,
    names: list[str],
    size: tuple[int, int],
    max_turn_deg: float,
    scale_range: tuple[float, float],
    cover: float,
) -> list[Plant]:
    """Put each object wholly in the frame, at the first of 60 places with room, or the roomiest."""
    plants: list[Plant] = []
    centres, radii = np.zeros(0, complex), np.zeros(0)
    for name in names:
        part, chance = str(rng.choice(list(THINGS[name].parts))), rng.random()
        angle_deg, scale = max_turn_deg * rng.uniform(-1, 1), rng.uniform(*scale_range)
        plant = Plant(name, 0, 0, angle_deg, scale, (part,) if chance < cover else ())
        hull_xy = to_xy(plant.hull)
        low, high = 2 - hull_xy.min(axis=0), np.subtract(size, 2) - hull_xy.max(axis=0)
        places = (low + rng.random((60, 2)) * (high - low)) @ np.array([1, 1j])
        radius = np.abs(plant.hull).max()
        gaps = np.min(np.abs(places[:, None] - centres) - radii - radius, axis=1, initial=0)
        place = complex(places[gaps.argmax()])
        centres, radii = np.append(centres, place), np.append(radii, radius)
        plants.append(replace(plant, x=place.real, y=place.imag))
    return plants


def _lay(
    pixels: Pixels,
    lamp: complex,
    relief: Relief,
    origin: complex,
    turn: complex,
    parts_below: Sequence[Points] = (),
    hidden: Sequence[Bools] = (),
) -> None:
    """Draw a relief into `pixels`, and set `hidden` for the parts that it covers."""
    level = next((each for each in relief.levels if each.zoom >= abs(turn)), relief.levels[-1])
    hull_xy, reach = to_xy(origin + turn * relief.hull), 2 + 9 * abs(turn)
    left, top = np.maximum(hull_xy.min(axis=0) - reach, 0).astype(int)
    right, bottom = np.minimum(hull_xy.max(axis=0) + reach, pixels.shape[1::-1]).astype(int)
    if right <= left or bottom <= top:
        return
    # OpenCV counts from pixel centres, and labels from the image's corner.
    step, half = turn / level.zoom, 0.5 + 0.5j
    shift = origin + turn * relief.corner + step * half - half - complex(left, top)
    matrix = np.array([[step.real, -step.imag, shift.real], [step.imag, step.real, shift.imag]])
    lit = light(level, lamp * abs(turn) / turn)
    layer = cv2.warpAffine(lit, matrix, (int(right - left), int(bottom - top)))
    opacity, window = layer[..., 3], pixels[top:bottom, left:right]
    blend = window * cv2.merge([1 - opacity] * 3) + cv2.cvtColor(layer, cv2.COLOR_RGBA2RGB)
    window[:] = cv2.convertScaleAbs(blend)
    for points, flags in zip(parts_below, hidden, strict=True):
        for n, point in enumerate(points.tolist()):
            if left <= point.real < right and top <= point.imag < bottom:
                flags[n] |= opacity[int(point.imag) - top, int(point.real) - left] > 0.75


def _label(plant: Plant, parts: Points, hidden: Bools, size: tuple[int, int]) -> Label | None:
    """None, for an object that lies wholly outside the frame."""
    hull_xy, parts_xy = np.clip(to_xy(plant.hull), 0, size), to_xy(parts)
    (x, y), (width, height) = hull_xy.min(axis=0).tolist(), np.ptp(hull_xy, axis=0).tolist()
    if not width or not height:
        return None
    hidden = hidden | ((parts_xy < 0) | (parts_xy >= size)).any(axis=1)
    visibility = np.where(hidden, Visibility.HIDDEN, Visibility.VISIBLE)
    return Label(plant.class_name, (x, y, width, height), parts_xy, visibility)


def _photograph(rng: np.random.Generator, pixels: Pixels, lamp: complex) -> bytes:
    """Add what a camera adds (uneven light, a colour cast, grain), and encode as JPEG."""
    height, width = pixels.shape[:2]
    spots = np.linspace(-1, 1, 9) + 1j * np.linspace(-1, 1, 7)[:, None]
    falloff = rng.uniform(0.95, 1.15) - rng.uniform(0.04, 0.1) * np.abs(spots - 0.5 * lamp) ** 2
    gain = (200 * falloff[..., None] * rng.uniform(0.96, 1.04, 3)).astype(np.uint8)
    lit = cv2.multiply(pixels, cv2.resize(gain, (width, height)), scale=1 / 200)
    grain = np.tile(
        rng.integers(0, 5, (96, 96, 3), np.uint8), (height // 96 + 1, width // 96 + 1, 1)
    )
    bgr = cv2.cvtColor(cv2.add(lit, grain[:height, :width]), cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tobytes()
