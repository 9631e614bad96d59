"""One class's training material: its shape, its examples, and crops of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from partwise.arrays import Bools, Ints, Pixels, Points
from partwise.data.clutter import clutter_scene
from partwise.data.dataset import Label, ObjectClass, Photo, Visibility
from partwise.data.images import open_photo
from partwise.geometry.shapes import Examples, ShapeModel, learn_shape_model, spread_out
from partwise.recognisers.framework.augmentation import background_piece
from partwise.recognisers.framework.canvas import Canvas
from partwise.recognisers.framework.sizes import Sizes, learn_sizes
from partwise.recognisers.parts.crops import Crops, plan_crops, render, surround, vary
from partwise.recognisers.parts.recipe import StageRecipe
from partwise.recognisers.parts.samples import Locations, choose_points, label_points
from partwise.recognisers.parts.scenes import on_labels

_MOST_EXAMPLES = 600  # more would get less than a crop each
_MOST_SEARCHED = 16  # landmarks; the search's coarse maps can't tell more apart
_LEAST_APART = 0.11  # of the object's size, between searched landmarks
_BACKDROPS = 24


@dataclass(frozen=True, eq=False)
class ClassData:
    object_class: ObjectClass
    shape: ShapeModel
    sizes: Sizes
    examples: Examples
    sources: list[tuple[Photo, Label]]  # of each example
    folds: Ints  # (N,) of each example
    empty: list[Photo]  # the photos that hold no object

    @property
    def breadth(self) -> float:
        """As a share of the length. The slimmest boxes tell it: they don't lie aslant."""
        sides = np.maximum([label.box_xywh[2:] for _, label in self.sources], 1)
        return float(np.quantile(sides.min(axis=1) / sides.max(axis=1), 0.1))

    def searched_landmarks(self) -> Ints:
        """The landmarks that the search looks for: often visible, and well apart."""
        shapes, visible = self.examples.shapes, self.examples.visibility == Visibility.VISIBLE
        some = shapes[:200]
        distances = np.array([np.median(abs(some - one[:, None]), axis=0) for one in some.T])
        own = np.arange(self.shape.labelled, shapes.shape[1])
        usable = np.flatnonzero(visible[:, : self.shape.labelled].mean(axis=0) >= 0.25)
        if not len(usable):
            return own
        usable = usable[np.argsort(-abs(self.shape.mean[usable]), kind="stable")]
        apart = spread_out(
            distances[np.ix_(usable, usable)], _MOST_SEARCHED - len(own), _LEAST_APART
        )
        parts = np.sort(usable[apart])
        if self.shape.turns:  # the others' own parts frame them, so all must stay
            clear = distances[np.ix_(own, parts)].min(axis=1) > _LEAST_APART
            own = own[clear] if len(parts) + clear.sum() >= 4 else own
        return np.concatenate([parts, own])

    def cut(self, recipes: Sequence[StageRecipe], rng: Generator) -> list[Crops]:
        """Crops by each recipe, decoding each photo once."""
        planned = [plan_crops(self.shape, self.examples, recipe, rng) for recipe in recipes]
        detail = max(recipe.object_px for recipe in recipes) / abs(self.examples.axes)
        by_photo: dict[Photo, list[int]] = {}
        for example in np.unique(np.concatenate([crops.examples for crops in planned])).tolist():
            by_photo.setdefault(self.sources[example][0], []).append(example)
        for photo, examples in by_photo.items():
            picture = open_photo(photo)
            canvas = Canvas(picture, 0.8 * detail[examples].max())
            for example in examples:
                for crops in planned:
                    render(crops, example, canvas)
        for crops, recipe in zip(planned, recipes, strict=True):
            backdrops = self._backdrops(recipe, rng) if recipe.pasted or recipe.covered else []
            if self.sizes.cropped and backdrops:
                sizes_wh = np.array([(photo.width, photo.height) for photo, _ in self.sources])
                surround(crops, sizes_wh[crops.examples], backdrops, rng)
            vary(crops, recipe, backdrops, rng)
        return planned

    def locate(self, crops: Crops, parts: Ints, recipe: StageRecipe, rng: Generator) -> Locations:
        """Choose and label the locations that teach a stage the landmarks `parts`."""
        points = choose_points(crops, parts, self.shape.labelled, recipe, rng)
        foreign = self.on_others(crops, points, self.object_class)
        return label_points(crops, points, foreign, parts, self.shape.labelled, recipe, rng)

    def on_others(self, crops: Crops, points: Points, object_class: ObjectClass) -> Bools:
        """Which of the crops' (N, n) points may show another object of `object_class`."""
        in_photo, foreign = crops.to_photo(points), np.zeros(points.shape, bool)
        for example in np.unique(crops.examples):
            photo, own = self.sources[example]
            others = [a for a in photo.labels if a.class_name == object_class.name and a is not own]
            rows = crops.examples == example
            foreign[rows] = on_labels(others, in_photo[rows])
        return foreign

    def _backdrops(self, recipe: StageRecipe, rng: Generator) -> list[Pixels]:
        """Pieces of the photos that hold no object, repeated to fill a crop, and drawn clutter."""
        pieces, zoom = [], recipe.object_px / self.shape.size_px
        for index in rng.permutation(len(self.empty))[:_BACKDROPS]:
            piece = background_piece(open_photo(self.empty[index]), zoom, recipe.side, rng)
            down, right = recipe.side - np.array(piece.shape[:2])
            pieces.append(np.pad(piece, [(0, down), (0, right), (0, 0)], "symmetric"))
        drawn = range(_BACKDROPS - len(pieces))
        return pieces + [clutter_scene(rng, recipe.side, recipe.side) for _ in drawn]


def gather_class(
    object_class: ObjectClass, photos: Sequence[Photo], folds: Ints, rng: Generator
) -> ClassData:
    """Learn a class's shape model and sizes from its labels. Reads no pixels."""
    found = [
        (photo, label, fold)
        for photo, fold in zip(photos, folds.tolist(), strict=True)
        for label in photo.labels
        if label.class_name == object_class.name and not label.ignored
    ]
    # A box with none of its parts marked teaches little where others have theirs.
    marked = [row for row in found if row[1].visibility.any()]
    found = marked if object_class.parts and len({row[2] for row in marked}) > 1 else found
    chosen = np.sort(rng.permutation(len(found))[:_MOST_EXAMPLES])
    found = sorted((found[index] for index in chosen), key=lambda row: row[2])
    shape, examples = learn_shape_model([label for _, label, _ in found], len(object_class.parts))
    sources = [found[index][:2] for index in examples.index]
    sizes = learn_sizes(sources, abs(examples.axes).tolist())
    own_folds = np.array([found[index][2] for index in examples.index])
    return ClassData(
        object_class,
        shape,
        sizes,
        examples,
        sources,
        own_folds,
        [p for p in photos if not p.labels],
    )


def agree_on_turning(all_data: list[ClassData]) -> list[ClassData]:
    """If a third of the classes that have no angle lie every way, the rest are taken to as well.

    Twenty boxes may fail to show it, and classes that are photographed together lie alike.
    """
    blind = [data for data in all_data if data.shape.labelled < 2]
    if 3 * sum(data.shape.quarter_turns for data in blind) < len(blind):
        return all_data
    return [
        replace(s, shape=replace(s.shape, quarter_turns=True)) if s in blind else s
        for s in all_data
    ]
