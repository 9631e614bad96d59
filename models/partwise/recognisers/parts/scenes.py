"""The whole photos that training searches: for clutter, for groups, and to calibrate.

Their number and area are bounded, so time and memory stay flat however many photos there are.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from partwise.arrays import Bools, Points, to_xy
from partwise.bases import Basis
from partwise.data.clutter import clutter_scene
from partwise.data.dataset import Label, Photo
from partwise.data.images import Picture, open_photo, open_picture
from partwise.recognisers.framework.canvas import Canvas, random_window
from partwise.recognisers.framework.pyramid import Plan
from partwise.recognisers.framework.sizes import Sizes
from partwise.recognisers.framework.tiles import Tile
from partwise.recognisers.parts.recipe import FOLDS
from partwise.recognisers.parts.recogniser import PYRAMID, open_canvas

_PHOTOS_A_CLASS = 36
_MOST_NUMBERS = 100e6  # in all scenes' feature maps
_MOST_PIXELS = 14e6  # searched in all scenes
_WINDOW_PX = 768  # of a larger photo, at the finest zoom, only a window this long is searched
_DRAWN = Photo("drawn", 384, 384, bytes)  # stands for every drawn scene


@dataclass(frozen=True, eq=False)
class Scene:
    """A photo, or a window of one with only the labels inside it, and its feature maps."""

    photo: Photo
    fold: int
    canvas: Canvas
    plan: Plan
    tiles: dict[float, list[Tile]]

    @property
    def drawn(self) -> bool:
        return self.photo is _DRAWN

    def tiles_for(self, class_index: int) -> list[Tile]:
        return [
            tile
            for zoom, classes in self.plan.items()
            if class_index in classes
            for tile in self.tiles[zoom]
        ]


def on_labels(labels: Sequence[Label], points: Points) -> Bools:
    """Which points lie in the box of any of the labels, or just outside it."""
    boxes = np.reshape([label.box_xywh for label in labels], (-1, 4))
    inner = abs(to_xy(points)[..., None, :] - boxes[:, :2] - boxes[:, 2:] / 2) / (
        boxes[:, 2:] + 1e-9
    )
    return (inner.max(axis=-1) < 0.55).any(axis=-1)


def photo_scenes(
    photos: Sequence[Photo],
    folds: Sequence[int],
    sizes: Sequence[Sizes],
    object_px: Sequence[float],
    basis: Basis,
    rng: Generator,
) -> list[Scene]:
    """Scenes of as many photos as the budget allows, shared evenly between classes and folds."""
    strata: dict[tuple[str, int], list[int]] = {}
    for index in rng.permutation(len(photos)).tolist():
        names = [label.class_name for label in photos[index].labels if not label.ignored]
        strata.setdefault((rng.choice(names) if names else "", folds[index]), []).append(index)
    turns = sorted((turn, index) for each in strata.values() for turn, index in enumerate(each))
    wanted = _PHOTOS_A_CLASS * max(len(strata) / FOLDS, 1) ** 0.7

    scenes: dict[int, Scene] = {}
    numbers = pixels = 0
    for turn, index in turns:
        if turn and (len(scenes) >= wanted or numbers > _MOST_NUMBERS or pixels > _MOST_PIXELS):
            break
        photo = photos[index]
        readings = [each.readings(photo.width, photo.height) for each in sizes]
        if plan := PYRAMID.plan([each[:1] for each in readings], object_px):
            photo, window = random_window(photo, _WINDOW_PX / max(plan), rng)
            picture = open_photo(photo)
            scenes[index] = _scene(photo, folds[index], picture, plan, window, basis)
            for tile in (tile for tiles in scenes[index].tiles.values() for tile in tiles):
                numbers += sum(maps.size for maps in tile.maps)
                pixels += tile.width * tile.height
    return [scenes[index] for index in sorted(scenes)]


def drawn_scenes(count: int, classes: int, basis: Basis, rng: Generator) -> list[Scene]:
    """Scenes of drawn clutter, unlike any of the user's, to be searched for every class."""
    plan = {0.5: list(range(classes))}
    return [
        _scene(_DRAWN, index % FOLDS, open_picture(pixels), plan, None, basis)
        for index in range(count)
        for pixels in [clutter_scene(rng, _DRAWN.width, _DRAWN.height)]
    ]


def _scene(
    photo: Photo,
    fold: int,
    picture: Picture,
    plan: Plan,
    window: tuple[float, ...] | None,
    basis: Basis,
) -> Scene:
    canvas = open_canvas(picture, plan, window)
    return Scene(
        photo, fold, canvas, plan, {zoom: list(canvas.tiles(basis, zoom)) for zoom in plan}
    )
