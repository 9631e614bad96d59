"""Draws tracks on their video: a colour for each, its skeleton, and where it has just been."""

import colorsys
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree

from partwise import drawing
from partwise.data.images import open_picture
from partwise.model import Model
from partwise.painter import WHITE, Colour, Painter
from partwise.results import Detections, FoundObject
from partwise.tracking.association import centre, length, outline
from partwise.tracking.trajectories import TrackedFrame
from partwise.video import Frame, Video, VideoWriter

_TRAIL_S = 0.6
_DOUBTS = {"swap": "swap?", "jump": "jump?"}

Edges = list[tuple[int, int]]


def draw_tracks(
    model: Model,
    video: Video,
    frames: Iterable[TrackedFrame],
    path: str | Path,
    layers: Collection[str] = ("objects",),
) -> None:
    """Write the frames that `track` gave, drawn, as an H.264 video with the source's timing."""
    start_s = None
    with VideoWriter(path, video.fps) as writer:
        for frame, _ in draw_frames(model, video, frames, layers):
            start_s = frame.time_s if start_s is None else start_s
            writer.write(frame.pixels, frame.time_s - start_s)


def draw_frames(
    model: Model,
    video: Video,
    frames: Iterable[TrackedFrame],
    layers: Collection[str] = ("objects",),
) -> Iterator[tuple[Frame, Detections]]:
    """Each frame that `track` gave, with its objects drawn on it."""
    trail = deque[Detections](maxlen=max(2, min(round(_TRAIL_S * video.fps), 60)))
    skeletons: dict[str, Edges] = {}
    for frame, detections in video.beside(frames):
        pixels = frame.pixels
        if beneath := set(layers) - {"objects"}:
            pixels = drawing.draw_result(open_picture(pixels), detections, model, beneath)
        painter = Painter(pixels, detections.width)
        trail.append(detections)
        for found in detections.objects if "objects" in layers else ():
            if found.class_name not in skeletons:
                skeletons[found.class_name] = skeleton_of(model, found)
            _draw_track(painter, found, skeletons[found.class_name], trail)
        painter.heading(0, str(frame.number), WHITE)
        yield replace(frame, pixels=painter.pixels), detections


def _track_colour(number: int) -> Colour:
    """Steps of the golden angle keep the first few tracks far apart in hue."""
    red, green, blue = colorsys.hls_to_rgb(0.12 + 0.382 * number, 0.62, 1)
    return round(255 * red), round(255 * green), round(255 * blue)


def _draw_track(
    painter: Painter, found: FoundObject, skeleton: Edges, trail: Iterable[Detections]
) -> None:
    colour, points = _track_colour(found.track or 0), outline(found)
    path = [centre(each) for past in trail for each in past.objects if each.track == found.track]
    painter.line(np.array(path), colour, 0.8)
    if not found.parts:
        corners = found.turned_box.corners if found.turned_box else points
        painter.line(corners, colour, 1.4, closed=True)
    for edge in skeleton:
        painter.line(points[list(edge)], colour, 1)
    room = length(found) * painter.zoom / painter.unit / np.sqrt(len(points) + 1)
    for part, point in zip(found.parts, points, strict=False):
        painter.dot(point, colour, float(np.clip(room / 18, 0.8, 3)), hollow=not part.seen)
    notes = [_DOUBTS[doubt] for doubt in found.doubts if doubt in _DOUBTS]
    words = [
        found.individual or found.class_name,
        f"#{found.track}",
        *["filled"] * found.filled,
        *notes,
    ]
    painter.heading(complex(found.box.x, found.box.y), " ".join(words), colour)


def skeleton_of(model: Model, found: FoundObject) -> Edges:
    """The pairs of parts to join: the labels', or else the shortest lines that join them all."""
    labelled = next(cls.skeleton for cls in model.classes if cls.name == found.class_name)
    if labelled or not found.parts:
        return list(labelled)
    points = outline(found)
    starts, ends = minimum_spanning_tree(abs(points[:, None] - points) + 1).nonzero()
    return list(zip(starts.tolist(), ends.tolist(), strict=True))
