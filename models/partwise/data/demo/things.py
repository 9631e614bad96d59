"""The demo's two objects, and the odds and ends that lie around them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from partwise.arrays import Floats
from partwise.data.demo.relief import Clay, Colour, Finish, Relief, curve, rounded, turned

BRASS = (0.86, 0.66, 0.27)
BRONZE = (0.74, 0.53, 0.24)
STEEL = (0.70, 0.72, 0.76)
IRON = (0.40, 0.42, 0.46)
INK = (0.22, 0.27, 0.48)
BLACK = (0.09, 0.09, 0.10)


def _hexagon(along: Floats, across: Floats, start: float, end: float, radius: float) -> Floats:
    """The height of a chamfered nut, seen from its side."""
    faces = np.minimum(0.87 * radius, 1.1 * (radius - np.abs(across)) + 0.32 * radius)
    chamfered = [(start, 0.86 * radius), (start + 2.5, radius), (end - 2.5, radius)]
    return np.minimum(faces, 1.25 * turned(along, across, [*chamfered, (end, 0.86 * radius)]))


def _thread(start: float, end: float, radius: float, pitch: float) -> list[tuple[float, float]]:
    places = np.arange(start, end, pitch / 2)
    return [(float(place), radius - 0.4 * pitch * (n % 2)) for n, place in enumerate(places)]


@cache
def _valve() -> Relief:
    clay = Clay(-60 - 118j, 68 + 32j)
    x, y = clay.x, clay.y
    clay.add(
        turned(x, y, [(-40, 18), (-24, 18), (0, 22), (24, 18), (36, 18)]), BRONZE, Finish.METAL
    )
    clay.add(rounded(clay.disc(0, 28), 28, 0.1), BRONZE, Finish.METAL)
    clay.add(turned(y, x, [(-36, 16), (-10, 21)]), BRONZE, Finish.METAL)
    clay.add(_hexagon(x, y, -58, -34, 24), BRASS, Finish.METAL)
    clay.add(_hexagon(x, y, 30, 43, 22), BRASS, Finish.METAL)
    clay.add(turned(x + y / 14, y, _thread(42, 67, 16.5, 4)), BRASS, Finish.METAL)
    clay.add(_hexagon(y, x, -48, -34, 21), BRASS, Finish.METAL)
    clay.add(turned(y, x, [(-60, 9), (-52, 11), (-47, 15)]), BRONZE, Finish.METAL)
    clay.add(_hexagon(y, x, -70, -59, 12), BRASS, Finish.METAL)
    clay.add(turned(y, x, [(-96, 4.5), (-69, 4.5)]), STEEL, Finish.METAL)
    arrow = [-13 - 2.5j, 3 - 2.5j, 3 - 8j, 14, 3 + 8j, 3 + 2.5j, -13 + 2.5j]
    clay.paint(clay.polygon(arrow), (0.33, 0.22, 0.09), sink=1.2)

    # The handwheel is a ring seen from above at a slant.
    red, hub = (0.83, 0.11, 0.09), -96j
    angles = np.linspace(0, 2 * np.pi, 97)
    ring = (40 + 1.2 * np.cos(10 * angles)) * (np.cos(angles) + 0.42j * np.sin(angles))
    spokes = [point for end in ring[6:96:19] for point in (hub + 3j, hub + end)]
    clay.add(rounded(clay.stroke(spokes, 2.8), 2.8, 6), red, Finish.GLOSS)
    clay.add(rounded(clay.stroke(hub + ring, 4.6), 4.6, 8), red, Finish.GLOSS)
    clay.add(rounded(clay.disc(hub + 2j, 11, 0.62), 5, 7), red, Finish.GLOSS)
    clay.add(rounded(clay.disc(hub, 5.5, 0.8), 3, 13), STEEL, Finish.METAL)
    return clay.fire()


@cache
def _pliers() -> Relief:
    clay = Clay(-42 - 62j, 42 + 108j)
    blue, yellow = (0.09, 0.33, 0.76), (0.98, 0.76, 0.10)
    for side in (-1, 1):

        def mirrored(*points: complex, side: int = side) -> list[complex]:
            return [complex(side * point.real, point.imag) for point in points]

        jaw = mirrored(0.8 - 8j, 0.8 - 60j, 6 - 60j, 11 - 48j, 15.5 - 24j, 17 - 8j, 13 + 8j, 0)
        clay.add(rounded(clay.polygon(jaw), 4, 3), STEEL, Finish.METAL)
        clay.paint(clay.polygon(mirrored(-21j, 8 - 19j, 8 - 14j, -12j)), IRON, sink=2)
        shank = curve(*mirrored(4 + 2j, 10 + 18j, 19 + 32j))
        clay.add(rounded(clay.stroke(shank, 6), 3, 2), IRON, Finish.METAL)
        grip = curve(*mirrored(18 + 32j, 36 + 56j, 33 + 80j, 29 + 99j))
        clay.add(rounded(clay.stroke(grip, 8), 8, 3), blue, Finish.GLOSS)
        clay.paint(clay.stroke(grip[7:27] + side * 1.5, 2.6), yellow, sink=0.5)
        guard = mirrored(11 + 33j, 27 + 24j)
        clay.add(rounded(clay.stroke(guard, 4), 4, 7.5), yellow, Finish.GLOSS)
    teeth = [complex(1.6 * (-1) ** n, -59 + 1.6 * n) for n in range(13)]
    clay.paint(clay.stroke(teeth, 0.8), BLACK)
    clay.paint(clay.disc(-31j, 4.2, 1.5), BLACK, sink=5)
    clay.add(rounded(clay.disc(0, 13), 2, 6.5), (0.56, 0.58, 0.62), Finish.METAL)
    clay.paint(clay.disc(0, 7.5), BLACK, sink=1)
    clay.add(rounded(clay.disc(0, 6), 6, 5), STEEL, Finish.METAL)
    return clay.fire(wear=0.04)


@dataclass(frozen=True)
class Thing:
    """An object of the demo: its relief, and where its parts lie on that."""

    relief: Callable[[], Relief]
    parts: dict[str, complex]


THINGS = {
    "valve": Thing(_valve, {"inlet": -50, "outlet": 58, "body": 0, "bonnet": -41j, "wheel": -96j}),
    "pliers": Thing(
        _pliers,
        {"jaws": -54j, "pivot": 0, "left_handle": -29.5 + 97j, "right_handle": 29.5 + 97j},
    ),
}


def _nut(colour: Colour) -> Relief:
    clay = Clay(-13 - 13j, 13 + 13j)
    outside = clay.polygon(12 * np.exp(1j * np.pi / 3 * np.arange(6)))
    clay.add(rounded(np.minimum(outside, -clay.disc(0, 5.5)), 2, 4), colour, Finish.METAL)
    return clay.fire()


def _washer() -> Relief:
    clay = Clay(-15 - 15j, 15 + 15j)
    clay.add(rounded(np.minimum(clay.disc(0, 14), -clay.disc(0, 6)), 1.5), STEEL, Finish.METAL)
    return clay.fire()


def _screw(colour: Colour) -> Relief:
    clay = Clay(-28 - 10j, 28 + 10j)
    clay.add(turned(clay.x + clay.y / 5, clay.y, _thread(-19, 27, 5, 3.4)), colour, Finish.METAL)
    clay.add(_hexagon(clay.x, clay.y, -27, -18, 9), colour, Finish.METAL)
    return clay.fire()


def _pencil(colour: Colour) -> Relief:
    clay = Clay(-84 - 6j, 84 + 6j)
    x, y = clay.x, clay.y
    clay.add(_hexagon(x, y, -68, 64, 5), colour, Finish.GLOSS)
    clay.add(turned(x, y, [(62, 4.8), (83, 0.4)]), (0.90, 0.74, 0.54), Finish.MATT)
    clay.paint(clay.disc(83, 7), BLACK)
    clay.add(turned(x, y, [(-76, 5.3), (-66, 5.3)]), STEEL, Finish.METAL)
    clay.add(turned(x, y, [(-83, 3.4), (-81, 4.8), (-75, 4.8)]), (0.9, 0.5, 0.5), Finish.MATT)
    return clay.fire(wear=0.02)


def _clip() -> Relief:
    clay = Clay(-24 - 8j, 24 + 8j)
    bends = [(12 + 3j, 18 + 3j, 18 - 3j, 12 - 3j), (-15 - 3j, -23 - 3j, -23 + 6j, -15 + 6j)]
    bends.append((14 + 6j, 25 + 6j, 25 - 6j, 14 - 6j))
    wire = [-8 + 3j, *(point for bend in bends for point in curve(*bend)), -10 - 6j]
    clay.add(rounded(clay.stroke(wire, 1.1), 1.1), (0.85, 0.86, 0.9), Finish.METAL)
    return clay.fire()


def _cable(colour: Colour) -> Relief:
    clay = Clay(-92 - 36j, 92 + 26j)
    path = curve(-70, 10 + 10j, 130 - 70j, -90 - 70j, -10 + 60j, 88 + 10j)
    clay.add(rounded(clay.stroke(path, 2.6), 2.6), colour, Finish.GLOSS)
    clay.add(rounded(clay.stroke([-78, -64], 5), 3, 2), colour, Finish.GLOSS)
    clay.add(turned(clay.x, clay.y, [(-91, 3), (-80, 3)]), STEEL, Finish.METAL)
    return clay.fire(wear=0.02)


def _note(colour: Colour, seed: int) -> Relief:
    rng = np.random.default_rng(seed)
    clay = Clay(-28 - 28j, 28 + 28j)
    sheet = clay.polygon([-27 - 27j, 27 - 27j, 27 + 27j, -27 + 27j])
    curl = 5 * (np.maximum(clay.y + clay.x / 2, 0) / 40) ** 2
    clay.add(np.where(sheet > 0, 0.3 + curl, 0), colour, Finish.MATT)
    for line in (-14, -4, 6, 16)[: rng.integers(2, 5)]:
        pen = np.arange(0, rng.uniform(20, 40), 0.2)
        tall = rng.choice([1.2, 1.5, 1.8, 4.2], 12)[(pen / 3.6).astype(int)]
        phase = 2 * np.pi * pen / 3.6
        rise = tall * (1 - np.cos(phase)) / 2
        script = -20 + pen + 1.1 * np.sin(phase) + 0.3 * rise + 1j * (line - rise)
        clay.paint(clay.stroke(script, 0.45), INK)
    return clay.fire(wear=0.008)


@cache
def notes() -> tuple[Relief, ...]:
    """Sticky notes, 54 pixels square."""
    colours = (0.99, 0.91, 0.45), (0.98, 0.68, 0.74), (0.66, 0.87, 0.95), (0.95, 0.95, 0.92)
    return tuple(_note(colour, seed) for seed, colour in enumerate(colours))


@cache
def odds_and_ends() -> tuple[Relief, ...]:
    """Things of no class. Some share the objects' colours and finishes, to make the search hard."""
    return (
        *(make(colour) for make in (_nut, _screw) for colour in (STEEL, BRASS)),
        _washer(),
        _clip(),
        _pencil((0.96, 0.68, 0.10)),
        _pencil((0.12, 0.36, 0.70)),
        _cable((0.76, 0.12, 0.10)),
        *notes()[:2],
    )
