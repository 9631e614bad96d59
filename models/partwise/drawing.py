"""Draws results and labels on their photos."""

import colorsys
from collections.abc import Collection, Mapping, Sequence
from typing import Literal, get_args

import cv2
import numpy as np
import simplejpeg

from partwise.arrays import Floats, Pixels, Points
from partwise.data.dataset import ObjectClass, Photo, Visibility
from partwise.data.images import Picture
from partwise.errors import OptionError
from partwise.model import Model
from partwise.painter import Colour, Painter
from partwise.results import Classification, Detections, FoundObject
from partwise.turned_box import TurnedBox

Layer = Literal["heat", "parts", "groups", "objects"]  # the recogniser's stages, in order
LAYERS: tuple[Layer, ...] = get_args(Layer)

_CLASS_COLOURS: tuple[Colour, ...] = (
    *((64, 224, 208), (255, 196, 61), (255, 128, 191), (150, 226, 90)),
    *((128, 184, 255), (255, 143, 92), (196, 160, 255), (240, 240, 150)),
)
_DRAWN_SIDE = 2048
_GREY = (190, 195, 205)
_MOST_CAPTIONS = 80  # in one picture; more would hide it


def draw_result(
    picture: Picture,
    result: Detections | Classification,
    model: Model,
    layers: Collection[str] = ("objects",),
) -> Pixels:
    """A model's answer, drawn on the picture that it was given."""
    pixels = pixels_to_draw(picture)
    if isinstance(result, Classification):
        return draw_classification(pixels, result, model.classes)
    heat_maps = model.heat_maps(picture) if "heat" in layers else None
    return draw_detections(pixels, result, model.classes, layers=layers, heat_maps=heat_maps)


def pixels_to_draw(picture: Picture) -> Pixels:
    """A large JPEG is decoded at the least size that still fills a screen."""
    return picture.pixels(_DRAWN_SIDE / max(picture.width, picture.height))


def draw_detections(
    pixels: Pixels,
    detections: Detections,
    classes: Sequence[ObjectClass],
    *,
    layers: Collection[str] = ("objects",),
    heat_maps: Mapping[tuple[str, str], Floats] | None = None,
) -> Pixels:
    """A copy of the RGB photo, which may be at any zoom, with the chosen `LAYERS` drawn on it.

    "heat" needs the `heat_maps` of `Model.heat_maps`. In "objects", a hollow dot is a part that was
    not seen, and the arrow points where up is in the class's mean training view.
    """
    check_layers(layers)
    palette = _Palette(classes)
    if "heat" in layers and heat_maps:
        pixels = _glow(pixels, heat_maps, palette)
    painter = Painter(pixels, detections.width)
    if "groups" in layers:
        places = {part.id: complex(part.x, part.y) for part in detections.parts}
        for group in reversed(detections.groups):
            colour = _GREY if group.object is None else palette.of_class(group.class_name)
            painter.line(np.array([places[n] for n in group.parts]), colour, 1, closed=True)
    if "parts" in layers:
        for part in reversed(detections.parts):
            colour = palette.of_part(part.class_name, part.name)
            painter.dot(complex(part.x, part.y), colour, 0.8 + 2.4 * part.confidence)
    if "objects" in layers:
        for found in detections.objects:
            _draw_pose(painter, found, palette.of_class(found.class_name))
        marks = [
            (
                found.class_name,
                f"{found.class_name} {found.confidence:.0%}",
                found.box.xywh,
                found.turned_box,
                [(part.name, complex(part.x, part.y), part.seen) for part in found.parts],
            )
            for found in detections.objects
        ]
        _draw_objects(painter, marks, palette)
    return painter.pixels


def check_layers(layers: Collection[str]) -> None:
    """Raise OptionError unless all are among `LAYERS`."""
    if unknown := [layer for layer in layers if layer not in LAYERS]:
        raise OptionError(f"There is no layer {unknown[0]!r}; choose from {', '.join(LAYERS)}.")


def draw_labels(pixels: Pixels, photo: Photo, classes: Sequence[ObjectClass]) -> Pixels:
    """A copy of the RGB photo, at any zoom, with its labels. A hollow dot is a hidden part."""
    names = {cls.name: cls.parts for cls in classes}
    marks = [
        (
            label.class_name,
            label.class_name + " (ignored)" * label.ignored,
            label.box_xywh,
            label.turned_box,
            [
                (name, complex(*xy), state == Visibility.VISIBLE)
                for name, xy, state in zip(
                    names[label.class_name], label.parts_xy, label.visibility, strict=True
                )
                if state != Visibility.UNLABELLED
            ],
        )
        for label in photo.labels
    ]
    painter = Painter(pixels, photo.width)
    _draw_objects(painter, marks, _Palette(classes))
    return painter.pixels


def draw_classification(
    pixels: Pixels, classification: Classification, classes: Sequence[ObjectClass]
) -> Pixels:
    """A copy of the RGB photo with its likeliest class in the corner."""
    painter, best = Painter(pixels, classification.width), classification.classes[0]
    colour = _Palette(classes).of_class(best.class_name)
    painter.heading(0, f"{best.class_name} {best.confidence:.0%}", colour)
    return painter.pixels


def encode_jpeg(pixels: Pixels) -> bytes:
    """A drawing as a JPEG file, with colour at full resolution so that thin lines stay clean."""
    return bytes(simplejpeg.encode_jpeg(pixels, quality=90, colorsubsampling="444"))


class _Palette:
    """A colour for each class and each part, the same in every picture of one model."""

    def __init__(self, classes: Sequence[ObjectClass]) -> None:
        self._classes = {cls.name: (n, cls.parts) for n, cls in enumerate(classes)}

    def of_class(self, name: str) -> Colour:
        return _CLASS_COLOURS[self._classes[name][0] % len(_CLASS_COLOURS)]

    def of_part(self, class_name: str, name: str) -> Colour:
        """Grey, for a part that the model added itself."""
        parts = self._classes[class_name][1]
        if name not in parts:
            return _GREY if parts else self.of_class(class_name)
        # Steps of the golden angle keep neighbours in the list far apart in hue.
        red, green, blue = colorsys.hls_to_rgb(0.53 + 0.382 * parts.index(name), 0.7, 1)
        return round(255 * red), round(255 * green), round(255 * blue)


# An object's class, heading, boxes, and each part's name, place and whether it can be seen.
_Mark = tuple[
    str, str, tuple[float, float, float, float], TurnedBox | None, list[tuple[str, complex, bool]]
]


def _draw_objects(painter: Painter, marks: Sequence[_Mark], palette: _Palette) -> None:
    """Boxes, then dots, then text, so that nothing crosses a name. The first mark ends on top."""
    for class_name, _, box, turned, _ in reversed(marks):
        outline = _rounded_box(*box, radius=6 * painter.unit / painter.zoom)
        painter.line(
            turned.corners if turned else outline, palette.of_class(class_name), 1.8, closed=True
        )
    for class_name, _, (_, _, width, height), _, parts in reversed(marks):
        room = max(width, height) * painter.zoom / painter.unit / np.sqrt(len(parts) + 1)
        for name, point, seen in parts:
            colour = palette.of_part(class_name, name)
            painter.dot(point, colour, float(np.clip(room / 18, 1.2, 3.2)), hollow=not seen)
    for class_name, heading, (x, y, _, _), _, _ in reversed(marks):
        painter.heading(complex(x, y), heading, palette.of_class(class_name))
    captions = [
        (point, point - complex(x + width / 2, y + height / 2), name)
        for _, _, (x, y, width, height), _, parts in marks
        for name, point, _ in parts
        if max(width, height) * painter.zoom > 70 * painter.unit
    ]
    for caption in captions[:_MOST_CAPTIONS]:
        painter.caption(*caption)


def _rounded_box(x: float, y: float, width: float, height: float, radius: float) -> Points:
    radius = min(radius, width / 2, height / 2)
    across, down = width / 2 - radius, 1j * (height / 2 - radius)
    centres = np.array([across + down, down - across, -across - down, across - down])
    arcs = np.exp(0.5j * np.pi * (np.arange(4)[:, None] + np.linspace(0, 1, 5)))
    return (complex(x + width / 2, y + height / 2) + centres[:, None] + radius * arcs).ravel()


def _draw_pose(painter: Painter, found: FoundObject, colour: Colour) -> None:
    if not found.parts and not found.pose.angle_deg:
        return  # a box alone has no turn to show
    up = -1j * np.exp(1j * np.radians(found.pose.angle_deg))
    length = 0.22 * max(found.box.width, found.box.height)
    arrow = np.array([0, 1, 0.76 + 0.15j, 1, 0.76 - 0.15j])
    painter.line(complex(found.pose.x, found.pose.y) + length * up * arrow, colour, 1.8)


def _glow(pixels: Pixels, heat_maps: Mapping[tuple[str, str], Floats], palette: _Palette) -> Pixels:
    """The photo in dim grey, lit by each map in its part's colour."""
    size = max((heat.shape[::-1] for heat in heat_maps.values()), key=np.prod)
    light = np.zeros((*size[::-1], 3), np.float32)
    for (class_name, name), heat in heat_maps.items():
        spread = cv2.resize(heat.astype(np.float32), size, interpolation=cv2.INTER_CUBIC)
        colour = np.array(palette.of_part(class_name, name), np.float32) / 255
        np.maximum(light, spread[..., None] * 255 * colour**2, out=light)
    glow = cv2.resize(
        cv2.convertScaleAbs(light), pixels.shape[1::-1], interpolation=cv2.INTER_CUBIC
    )
    grey = cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    return np.asarray(cv2.addWeighted(grey, 0.45, glow, 1.1, 0))
