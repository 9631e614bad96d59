"""Drawn scenes that hold no object, so that a model learns to stay silent on the unfamiliar.

The mainstay is the dead leaves model: opaque shapes whose sizes follow a power law, which gives the
edges and the spectrum of natural photos (Lee, Mumford and Huang, "Occlusion models for natural
images", 2001). Over it go the regular things of built places: lines, grids, stripes and print.
"""

import string

import cv2
import numpy as np
from numpy.random import Generator

from partwise.arrays import Floats, Pixels

_LETTERS = np.array(list(string.ascii_letters + string.digits + " " * 14))
_FONT, _LETTERED = cv2.FONT_HERSHEY_SIMPLEX, 0.25  # the share of things that are words
# In photos, colour varies most from blue to orange, and less from magenta to green.
_HUE_AXES = np.array([[0.9, 0.1, -1.0], [-0.4, 0.45, -0.25]])


def clutter_scene(rng: Generator, width: int, height: int) -> Pixels:
    """A (height, width, 3) RGB scene. Its colours, layers, focus and exposure all vary."""
    palette = _palette(rng)
    pixels = _smooth(palette[rng.integers(len(palette), size=rng.integers(1, 6, 2))], width, height)
    layers = (_leaves, _clouds, _strokes, _pattern, _print)
    for index in rng.choice(len(layers), rng.integers(1, 4), p=(0.42, 0.17, 0.17, 0.13, 0.11)):
        layers[index](rng, pixels, palette)
    return _photograph(rng, pixels)


def cluttered_things(rng: Generator, width: int, height: int, size_px: float) -> Pixels:
    """A scene as `clutter_scene` draws it, with simple solid things about `size_px` long on it.

    The world is full of knobs, lids, pots and letters, which plain objects are easily taken for.
    """
    pixels, ring = clutter_scene(rng, width, height), np.exp(2j * np.pi * np.arange(24) / 24)
    for _ in range(rng.poisson(0.3 * width * height / size_px**2)):
        radius, squareness = size_px / 2 * np.exp(rng.normal(0, 0.3)), rng.choice([2, 2, 3, 12])
        outline = ring / (abs(ring.real) ** squareness + abs(ring.imag) ** squareness) ** (
            1 / squareness
        )
        outline = outline.real + 1j * outline.imag * rng.uniform(0.2, 1) ** 0.6
        turn = radius * np.exp(1j * rng.choice([0, np.pi / 2, rng.uniform(0, np.pi)]))
        centre = complex(*rng.random(2) * (width, height))
        if rng.random() < _LETTERED:
            word = "".join(rng.choice(_LETTERS, rng.integers(1, 5)))
            corner, ink = (round(centre.real), round(centre.imag)), rng.beta(0.5, 0.9, 3) * 255
            stroke = max(1, round(radius * rng.uniform(0.1, 0.4)))
            cv2.putText(pixels, word, corner, _FONT, radius / 8, ink.tolist(), stroke, cv2.LINE_AA)
            continue
        for share in (1, rng.uniform(0.2, 0.85))[: rng.integers(1, 3)]:  # a rim, a hole or a label
            corners = (16 * (centre + share * turn * outline))[:, None].view(float).astype(np.int32)
            colour = rng.beta(0.7, 0.9) * 255 + rng.normal(0, rng.choice([5, 40]), 3)
            cv2.fillPoly(pixels, [corners], colour.tolist(), cv2.LINE_AA, shift=4)
    return _photograph(rng, pixels)


def _palette(rng: Generator) -> Pixels:
    """(N, 3) colours that belong together: a tint, a spread of lightness, and some of hue."""
    count = rng.integers(3, 24)
    lightness = rng.uniform(50, 200) + rng.uniform(25, 85) * rng.standard_normal((count, 1))
    hues = rng.normal(6, 14, 2) + rng.uniform(2, 60) * rng.standard_normal((count, 2))
    return np.clip(lightness + hues @ _HUE_AXES, 0, 255).astype(np.uint8)


def _colours(rng: Generator, palette: Pixels, count: int) -> list[list[float]]:
    picked = palette[rng.integers(len(palette), size=count)] + rng.normal(0, 10, (count, 1))
    return list(picked.tolist())


def _smooth(grid: Pixels, width: int, height: int) -> Pixels:
    return np.asarray(cv2.resize(grid, (width, height), interpolation=cv2.INTER_CUBIC))


def _fractal(rng: Generator, width: int, height: int) -> Floats:
    """Noise of about unit spread whose power falls with frequency, sometimes drawn out one way."""
    noise: np.ndarray = np.zeros((1, 1), np.float32)
    weight, decay = 0.6, rng.uniform(0.55, 0.95)
    stretch = np.exp(rng.normal(0, 0.9))
    cells = np.maximum([max(width, 96) / stretch, max(height, 96) * stretch], 2)
    for shrink in (64, 24, 8, 3):
        across, down = np.clip(cells / shrink, 2, [width + 2, height + 2]).astype(int).tolist()
        detail = (rng.random((down, across), np.float32) - 0.5) * (3.5 * weight)
        noise = cv2.resize(noise, (across, down), interpolation=cv2.INTER_CUBIC) + detail
        weight *= decay
    return np.asarray(cv2.resize(noise, (width, height)))


def _leaves(rng: Generator, pixels: Pixels, palette: Pixels) -> None:
    height, width = pixels.shape[:2]
    count = max(3, round(np.exp(rng.uniform(2, 5.4)) * width * height / 256**2))
    radii = np.minimum(rng.uniform(3, 14) / np.sqrt(1 - rng.random((count, 1))) ** 1.5, 120)
    corners = rng.choice([3, 4, 4, 6, 14, 14])
    ring = np.exp(2j * np.pi * (np.arange(corners) + 0.5) / corners)
    shapes = ring.real + 1j * ring.imag * rng.uniform(0.12, 1, (count, 1))
    shapes = shapes * (1 + rng.choice([0, 0, 0.12, 0.3]) * rng.standard_normal(shapes.shape))
    angles = rng.uniform(0, np.pi) + rng.choice([0, 0.3, 3, 3]) * rng.standard_normal((count, 1))
    centres = rng.random((count, 2)) @ np.array([[width], [1j * height]])
    outlines = (centres + radii * shapes * np.exp(1j * angles)).view(float).astype(np.int32)
    rim = palette[0].tolist() if rng.random() < 0.2 else None
    for outline, colour in zip(
        outlines.reshape(count, 1, -1, 2), _colours(rng, palette, count), strict=True
    ):
        cv2.fillPoly(pixels, outline, colour)
        if rim:
            cv2.polylines(pixels, outline, True, rim)


def _clouds(rng: Generator, pixels: Pixels, palette: Pixels) -> None:
    """Patches with ragged edges, as of foliage, rust or tissue."""
    noise = _fractal(rng, *pixels.shape[1::-1])
    table = _smooth(palette[None, : rng.integers(2, 9)], 256, 1)
    levels = cv2.convertScaleAbs(noise, alpha=50, beta=128)
    painted = cv2.LUT(cv2.cvtColor(levels, cv2.COLOR_GRAY2RGB), table)
    cv2.copyTo(painted, (noise > rng.uniform(-2, 0.6)).view(np.uint8), pixels)


def _strokes(rng: Generator, pixels: Pixels, palette: Pixels) -> None:
    """Edges, wires and twigs."""
    height, width = pixels.shape[:2]
    count = max(2, round(rng.uniform(3, 22) * np.sqrt(width * height) / 256))
    bends = rng.choice([0, 0.15, 0.6]) * rng.standard_normal((count, 8))
    headings = rng.uniform(0, 2 * np.pi, (count, 1)) + bends.cumsum(axis=1)
    steps = rng.uniform(3, 30, (count, 1)) * np.exp(1j * headings)
    paths = rng.random((count, 2)) @ np.array([[width], [1j * height]]) + steps.cumsum(axis=1)
    lines = paths.view(float).astype(np.int32).reshape(count, 1, -1, 2)
    for line, colour in zip(lines, _colours(rng, palette, count), strict=True):
        cv2.polylines(pixels, line, False, colour, 1 + int(rng.exponential(2.5)))


def _pattern(rng: Generator, pixels: Pixels, palette: Pixels) -> None:
    """A repeated tile, seen at a slant: stripes, checks, bricks, keys, mesh."""
    height, width = pixels.shape[:2]
    motif = palette[rng.integers(len(palette), size=(rng.integers(1, 4), rng.integers(2, 5)))]
    tile = motif.repeat(rng.integers(2, 14, len(motif)), 0)
    tile = tile.repeat(rng.integers(2, 14, motif.shape[1]), 1)
    if rng.random() < 0.4:
        radius = min(tile.shape[:2]) // 2
        cv2.circle(tile, (radius, radius), radius * 2 // 3, palette[-1].tolist(), -1)
    side = width + height
    sheet = np.tile(tile, (side // tile.shape[0] + 1, side // tile.shape[1] + 1, 1))
    angle_deg = rng.choice([0, 90, rng.uniform(0, 180)]) + rng.normal(0, 3)
    view = cv2.getRotationMatrix2D((side / 2, side / 2), angle_deg, rng.uniform(0.8, 2.2))
    view[:, 2] -= height / 2, width / 2
    left, top = rng.integers(0, [width // 2 + 1, height // 2 + 1]) * rng.integers(0, 2, 2)
    pixels[top:, left:] = cv2.warpAffine(sheet, view, (width, height))[top:, left:]


def _print(rng: Generator, pixels: Pixels, palette: Pixels) -> None:
    height, width = pixels.shape[:2]
    pitch = round(np.exp(rng.uniform(2.4, 4.2)))
    left, top = rng.integers(0, [width // 2 + 1, height // 2 + 1]).tolist()
    ink = (255 - pixels[top, left]).tolist() if rng.random() < 0.5 else palette[0].tolist()
    for row in range(top, min(height, top + pitch * rng.integers(1, 9)), pitch):
        words = "".join(rng.choice(_LETTERS, 2 + int(rng.uniform(0.5, 2) * width / pitch)))
        cv2.putText(pixels, words, (left, row), _FONT, pitch / 38, ink)


def _photograph(rng: Generator, pixels: Pixels) -> Pixels:
    """Texture and shade the surfaces, then add a lens's blur and a sensor's response."""
    height, width = pixels.shape[:2]
    if rng.random() < 0.35:  # embossing makes flat shapes look solid and lit from one side
        soft = cv2.blur(pixels, (5, 5))
        beside = np.roll(soft, tuple(rng.integers(-3, 4, 2)), axis=(0, 1))
        pixels = np.asarray(cv2.addWeighted(pixels, 1, cv2.subtract(soft, beside), 1.2, 0))
    shade = cv2.convertScaleAbs(_fractal(rng, width, height), alpha=rng.uniform(0, 30), beta=128)
    lit = cv2.multiply(pixels, cv2.cvtColor(shade, cv2.COLOR_GRAY2RGB), scale=1 / 128)
    lit = cv2.GaussianBlur(lit, (0, 0), 0.45 + min(rng.exponential(0.4), 2.5))
    if rng.random() < 0.3:
        lit = cv2.cvtColor(cv2.cvtColor(lit, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    response = 255 * np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.4))
    grain = rng.integers(0, 2 + int(min(rng.exponential(6), 40)), (height, width), np.uint8)
    exposed = cv2.LUT(lit, response.astype(np.uint8))
    return np.asarray(cv2.add(exposed, cv2.cvtColor(grain, cv2.COLOR_GRAY2RGB)))
