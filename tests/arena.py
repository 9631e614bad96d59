"""Drawn videos of like beetles on a plain floor, which walk through one another."""

import contextlib
import re
import zipfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from typer.testing import CliRunner

from partwise.data import Dataset, Label, ObjectClass, Photo, export_dataset, load_dataset
from partwise.data.frames import encode_frame
from partwise.video import VideoWriter
from partwise_service.cli import app

GUIDE = Path(__file__).parents[1] / "docs/video.md"
FPS, SIZE, LENGTH = 25, (256, 192), 56
PARTS = {"head": 24, "left": 6 - 15j, "right": 6 + 15j, "tail": -26}
BEETLE = ObjectClass("beetle", tuple(PARTS), skeleton=((0, 1), (0, 2), (0, 3)))
COLOURS = {"male": (100, 50, 20), "female": (160, 95, 50)}
_FLOOR = cv2.blur(np.random.default_rng(0).integers(170, 230, (*SIZE[::-1], 3), np.uint8), (5, 5))


def parts_of(place, heading):
    """(4, 2) for a beetle at `place`, x + iy, that faces the unit vector `heading`."""
    points = place + heading * np.array(list(PARTS.values()))
    return np.column_stack([points.real, points.imag])


def draw(beetles):
    """Each is a place, a heading and perhaps a colour. Later ones lie on top."""
    pixels = _FLOOR.copy()
    for place, heading, *colour in beetles:
        for spot, axes, ink in [
            (PARTS["left"] + 4j, (3, 7), (40, 40, 40)),
            (PARTS["right"] - 4j, (3, 7), (40, 40, 40)),
            (-6, (21, 10), colour[0] if colour else (130, 70, 30)),
            (-8, (13, 2), (230, 190, 90)),
            (19, (7, 6), (20, 20, 20)),
        ]:
            at = 16 * (place + heading * spot - 0.5 - 0.5j)
            ellipse = (round(at.real), round(at.imag)), (16 * axes[0], 16 * axes[1])
            cv2.ellipse(pixels, *ellipse, np.angle(heading, deg=True), 0, 360, ink, -1, 16, 4)
    return pixels


def label(place, heading, *_, individual=None):
    xy = parts_of(place, heading)
    box = (*xy.min(axis=0) - 4, *np.ptp(xy, axis=0) + 8)
    return Label("beetle", tuple(map(float, box)), xy, np.full(4, 2), individual=individual)


def labels(beetles, names):
    return tuple(label(*each, individual=name) for each, name in zip(beetles, names, strict=True))


def photo(beetles, names):
    return Photo(
        "a.jpg", *SIZE, partial(bytes, encode_frame(draw(beetles))), labels(beetles, names)
    )


def coloured(scenes, colours):
    return [[(*each, ink) for each, ink in zip(both, colours, strict=True)] for both in scenes]


def crossing(seed):
    """For each frame, two beetles on curved paths that start apart, meet at any angle, and part."""
    rng, times = np.random.default_rng(seed), np.arange(-20, 21)
    while True:
        headings = np.exp(
            1j * (rng.uniform(0, 7, (2, 1)) + rng.uniform(-0.03, 0.03, (2, 1)) * times)
        )
        speeds = rng.uniform(3, 4.5, (2, 1)) * (
            1 + 0.3 * np.sin(times / 4 + 7 * rng.random((2, 1)))
        )
        places = np.cumsum(speeds * headings, axis=1)
        places += complex(*SIZE) / 2 - places[:, 20:21] + 4 * np.exp(7j * rng.random((2, 1)))
        near = np.flatnonzero(abs(places[0] - places[1]) < LENGTH)
        if near[0] >= 3 and near[-1] < len(times) - 3:
            shown = range(near[0] - 3, near[-1] + 4)
            return [list(zip(places[:, n], headings[:, n], strict=True)) for n in shown]


def write(path, scenes):
    with VideoWriter(path, FPS) as writer:
        for beetles in scenes:
            writer.write(draw(beetles))
    return path


def walk(frames, y=50, x=50, step=3):
    """One beetle's places, going right."""
    return [(complex(x + step * frame, y), 1) for frame in range(frames)]


def _trial():
    """Two beetles circle each other, and then walk straight on, one over the other."""
    turns = np.exp(1j * np.pi * np.arange(-40, 1) / 20)
    circling = [[(128 + 96j + side * 50 * t, -side * t) for side in (1, -1)] for t in turns]
    walking = [[(128 + 96j + side * x, -side) for side in (1, -1)] for x in range(45, -45, -5)]
    return circling + walking


TRIAL = _trial()


def frame_of(name):
    return int(re.search(r"frame(\d+)", name)[1])


def follow_guide(folder):
    """Run the guide's commands in `folder`. The frames that they pick get their true labels."""
    write(folder / "trial.mp4", TRIAL)
    with contextlib.chdir(folder):
        for line in re.findall(r"^partwise (.*)", GUIDE.read_text(), re.M):
            result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
            assert result.exit_code == 0, result.stderr
            if line.startswith("frames"):
                photos = [
                    replace(
                        p, labelled=True, labels=labels(TRIAL[frame_of(p.name)], ("Ada", "Bea"))
                    )
                    for p in load_dataset("frames").photos
                ]
                export_dataset(Dataset((BEETLE,), photos), "coco", "labels.zip")
                with zipfile.ZipFile("labels.zip") as archive:
                    [name] = (name for name in archive.namelist() if name.endswith(".json"))
                    Path("frames/labels.json").write_bytes(archive.read(name))
