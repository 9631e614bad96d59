"""The whole photos that training searches: for clutter, for groups, and to calibrate.

Their number and area are bounded, so time and memory stay flat however many photos there are.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from partwise.arrays import Floats
from partwise.bases import Basis
from partwise.cores import side_by_side
from partwise.data.clutter import clutter_scene, cluttered_things
from partwise.data.dataset import Label, Photo
from partwise.data.images import open_photo, open_picture
from partwise.geometry.boxes import centres_of, overlap
from partwise.recognisers.framework.canvas import Canvas
from partwise.recognisers.framework.pyramid import Plan
from partwise.recognisers.framework.sizes import search_ranges
from partwise.recognisers.framework.tiles import Tile
from partwise.recognisers.parts.class_data import ClassData
from partwise.recognisers.parts.recipe import FOLDS, PHOTOS_AT_ONCE
from partwise.recognisers.parts.recogniser import PYRAMID, open_canvas

_PHOTOS_A_CLASS = 36
_MOST_NUMBERS = 100e6  # in all scenes' feature maps
_MOST_PIXELS = 20e6  # searched in all scenes
_MOST_OBJECTS = 400  # of a class, on average, in all scenes: each gets a second look
_WINDOW_PX = 640  # a level with more pixels than two such squares is searched only in two windows
_WHOLE = 0.9  # of a box must be in a window, or its object is ignored
_MOST_DRAWN_WEIGHT = 30
_THING_PX = 56  # as objects are in the search
_DRAWN_PX, _DRAWN_ZOOMS = 216, (0.5, 3.0)  # the side of a drawn scene as it is searched


@dataclass(frozen=True, eq=False)
class Scene:
    """A photo and its feature maps. Labels are ignored where their level was not searched."""

    photo: Photo
    fold: int
    canvas: Canvas
    plan: Plan
    tiles: dict[float, list[Tile]]
    drawn: bool = False

    def tiles_for(self, class_index: int) -> list[Tile]:
        levels = (zoom for zoom, classes in self.plan.items() if class_index in classes)
        return [tile for zoom in levels for tile in self.tiles[zoom]]


def photo_scenes(
    photos: Sequence[Photo],
    folds: Sequence[int],
    all_data: Sequence[ClassData],
    object_px: Sequence[float],
    basis: Basis,
    rng: Generator,
) -> list[Scene]:
    """Scenes of as many photos as the budget allows, shared evenly between classes and folds."""
    strata: dict[tuple[str, int], list[int]] = {}
    for index in rng.permutation(len(photos)).tolist():
        names = photos[index].shown_classes
        strata.setdefault((rng.choice(names) if names else "", folds[index]), []).append(index)
    turns = sorted((turn, index) for each in strata.values() for turn, index in enumerate(each))
    wanted = _PHOTOS_A_CLASS * max(len(strata) / FOLDS, 1) ** 0.7
    budget = np.array([wanted, _MOST_NUMBERS, _MOST_PIXELS, _MOST_OBJECTS * len(all_data)])

    generators = rng.spawn(len(photos))

    def make(index: int) -> Scene | None:
        own = generators[index]
        return _photo_scene(photos[index], folds[index], all_data, object_px, basis, own)

    scenes: dict[int, Scene] = {}
    # Lazily, so that few are made once the budget is spent.
    order = [index for _, index in turns]
    batches = (order[at : at + PHOTOS_AT_ONCE] for at in range(0, len(order), PHOTOS_AT_ONCE))
    made = (scene for batch in batches for scene in side_by_side(make, batch))
    for (turn, index), scene in zip(turns, made, strict=True):
        if turn and (budget <= 0).any():
            break
        if scene:
            scenes[index], tiles = scene, [tile for own in scene.tiles.values() for tile in own]
            numbers = sum(maps.size for tile in tiles for maps in tile.maps)
            pixels = sum(tile.width * tile.height for tile in tiles)
            budget -= 1, numbers, pixels, sum(not label.ignored for label in scene.photo.labels)
    return [scenes[index] for index in sorted(scenes)]


def drawn_scenes(
    count: int, like: Sequence[Scene], classes: int, basis: Basis, rng: Generator
) -> list[Scene]:
    """Scenes of drawn clutter, unlike any of the user's, to be searched for every class.

    They are enlarged as the real scenes are, since blur makes simple shapes look alike.
    """
    finest = max((zoom for scene in like for zoom in scene.plan), default=_DRAWN_ZOOMS[0])
    zooms = np.geomspace(_DRAWN_ZOOMS[0], np.clip(1.5 * finest, *_DRAWN_ZOOMS), count).tolist()
    generators = rng.spawn(count)

    def draw(index: int) -> Scene:
        zoom, own = zooms[index], generators[index]
        side, plan = round(_DRAWN_PX / zoom), {zoom: list(range(classes))}
        pixels = (
            cluttered_things(own, side, side, _THING_PX / zoom)
            if index % 2
            else clutter_scene(own, side, side)
        )
        canvas = open_canvas(open_picture(pixels), plan)
        tiles = {zoom: list(canvas.tiles(basis, zoom))}
        return Scene(Photo("", side, side, bytes), index % FOLDS, canvas, plan, tiles, drawn=True)

    return side_by_side(draw, range(count))


def drawn_weight(real: Sequence[Scene], drawn: Sequence[Scene]) -> int:
    """How often each drawn scene must count, for all to weigh as much as the real photos.

    False alarms grow with the area that is searched, which is vast for small objects.
    """
    areas = [
        sum(
            scene.photo.width * scene.photo.height * zoom**2 for scene in own for zoom in scene.plan
        )
        for own in (real, drawn)
    ]
    return int(np.clip(round(areas[0] / areas[1]), 1, _MOST_DRAWN_WEIGHT))


def _photo_scene(
    photo: Photo,
    fold: int,
    all_data: Sequence[ClassData],
    object_px: Sequence[float],
    basis: Basis,
    rng: Generator,
) -> Scene | None:
    size = np.array([photo.width, photo.height])
    ranges = search_ranges([data.sizes for data in all_data], photo.width, photo.height)
    if not (plan := PYRAMID.plan(ranges, object_px)):
        return None
    boxes = np.reshape([label.box_xywh for label in photo.labels], (-1, 4))
    about = rng.choice(centres_of(boxes)) if len(boxes) else rng.random(2) * size
    # The canvas bounds memory. Within it, one window is about an object and one is anywhere.
    bounds = _window(np.array([0, 0, *size]), about, 2 * _WINDOW_PX / min(plan))
    windows = {zoom: [bounds] for zoom in plan}
    for zoom in plan:
        if bounds[2:].prod() * zoom**2 > 2 * _WINDOW_PX**2:
            centres = about, bounds[:2] + rng.random(2) * bounds[2:]
            windows[zoom] = [_window(bounds, centre, _WINDOW_PX / zoom) for centre in centres]
    whole = (bounds[2:] == size).all()
    canvas = open_canvas(open_photo(photo), plan, None if whole else tuple(bounds))
    tiles = {
        zoom: [tile for window in own for tile in canvas.tiles(basis, zoom, window=tuple(window))]
        for zoom, own in windows.items()
    }
    index_of = {data.object_class.name: index for index, data in enumerate(all_data)}

    def searched(label: Label) -> bool:
        index = index_of.get(label.class_name)
        if not (levels := [zoom for zoom, classes in plan.items() if index in classes]):
            return bool(whole)
        wanted = object_px[index or 0] / max(*label.box_xywh[2:], 1)
        level = min(levels, key=lambda zoom: abs(np.log(zoom / wanted)))
        shown = overlap(
            np.array(label.box_xywh), np.array([*windows[level], [0, 0, *size]]), of_first=True
        )[0]
        return bool(shown[:-1].max() >= _WHOLE * shown[-1])

    labels = tuple(
        label if searched(label) else replace(label, ignored=True) for label in photo.labels
    )
    return Scene(replace(photo, labels=labels), fold, canvas, plan, tiles)


def _window(bounds: Floats, centre: Floats, side: float) -> Floats:
    """A box within `bounds`, with at most the area of a square, as near to `centre` as it fits."""
    extent = np.minimum(bounds[2:], max(side, side**2 / bounds[2:].min()))
    corner = (centre - extent / 2).clip(bounds[:2], bounds[:2] + bounds[2:] - extent)
    return np.concatenate([corner, extent])
