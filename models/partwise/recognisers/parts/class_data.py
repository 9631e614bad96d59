"""One class's training material: its shape model, its examples, and crops of them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.random import Generator

from partwise.arrays import Bools, Ints, Pixels, Points, to_points, to_xy
from partwise.cores import side_by_side
from partwise.data.clutter import clutter_scene
from partwise.data.dataset import Label, ObjectClass, Photo, Visibility
from partwise.data.images import open_photo
from partwise.geometry.alignment import Examples, learn_shape_model
from partwise.geometry.mirroring import pair_by_name
from partwise.geometry.shapes import ShapeModel, spread_out
from partwise.options import TrainOptions
from partwise.recognisers.framework.augmentation import background_piece
from partwise.recognisers.framework.canvas import Canvas
from partwise.recognisers.framework.sizes import Sizes, learn_sizes
from partwise.recognisers.parts.crops import Crops, plan_crops
from partwise.recognisers.parts.crowding import LIKE_ANGLE, crowd, silhouette
from partwise.recognisers.parts.recipe import (
    FOLDS,
    MOST_EXAMPLES,
    PHOTOS_AT_ONCE,
    RECIPES,
    Recipe,
    StageRecipe,
)
from partwise.recognisers.parts.samples import (
    Locations,
    body_distances,
    choose_points,
    label_points,
)
from partwise.recognisers.parts.variation import hide_marked_parts, surround, vary

SMALLEST_PX = 10.0
_FEWEST_SEARCHED = 6  # landmarks; with fewer, one lost peak can cost an object all its groups
_MOST_SEARCHED = 16  # landmarks; the search's coarse maps can't tell more apart
_LEAST_APART = 0.11  # of the object's size, between searched landmarks
_OFTEN_VISIBLE = 0.25  # of the examples must show a part that is searched for
_MOST_ENLARGED = 3  # at any size; the search's cost grows with its square
_BACKDROPS = 24
_SILHOUETTES = 24  # objects that are segmented, to be pasted as neighbours
_MOST_CROWDED = 0.6  # of their crops
_BOX_MARGIN = 0.05  # of a box's side
_HULL_MARGIN = 0.25  # of an object's size: its parts' hull may miss this much of its body
_UNLIKE_SIZE = 0.3  # in logarithms, beyond the sizes that a stage is trained on


@dataclass(frozen=True, eq=False)
class ClassData:
    """The N examples of one class, in the order of their folds."""

    object_class: ObjectClass
    shape: ShapeModel
    sizes: Sizes
    examples: Examples
    sources: list[tuple[Photo, Label]]  # of each example
    folds: Ints  # (N,) of each example
    empty: list[tuple[Photo, int]]  # the photos that hold no object, with their folds

    def fitted(self, recipe: Recipe) -> Recipe:
        """The recipe for this class's number of examples, their sizes and their parts."""
        rows = list(self.example_of.values())
        sizes_px = abs(self.examples.axes[rows])
        shares = sizes_px / [max(p.width, p.height) for p, _ in (self.sources[r] for r in rows)]
        sides = np.maximum([label.box_xywh[2:] for label in self.example_of], 1)
        # The slimmest boxes tell the breadth: they don't lie aslant.
        breadth = float(np.quantile(sides.min(axis=1) / sides.max(axis=1), 0.1))
        return recipe.for_class(self.shape.labelled, sizes_px, shares, breadth)

    @cached_property
    def example_of(self) -> dict[Label, int]:
        """Each label's own example, and not its mirror image."""
        return {label: index for index, (_, label) in reversed(list(enumerate(self.sources)))}

    @cached_property
    def landmarks(self) -> Points:
        """(N, L) in the photos."""
        frames = self.examples.frames
        return self.shape.exchange_sides(frames.to_photo(self.examples.shapes), frames.mirrored)

    def without(self, folds: Collection[int]) -> "ClassData":
        """With none of the photos of some folds."""
        kept = ~np.isin(self.folds, list(folds))
        return replace(
            self,
            examples=self.examples[kept],
            sources=list(compress(self.sources, kept)),
            folds=self.folds[kept],
            empty=[pair for pair in self.empty if pair[1] not in folds],
        )

    def examples_at(self, photo: Photo, matches: Ints) -> Ints:
        """The example of each of a photo's labels `matches`; -1 for what is none."""
        rows = [self.example_of.get(photo.labels[m], -1) if m >= 0 else -1 for m in matches]
        return np.array(rows, int)

    def labels_in(self, photo: Photo) -> list[Label]:
        return [label for label in photo.labels if label.class_name == self.object_class.name]

    def searched_landmarks(self) -> Ints:
        """The landmarks that the search looks for: often visible, and well apart."""
        shapes, visible = self.examples.shapes, self.examples.visibility == Visibility.VISIBLE
        some = shapes[:: len(shapes) // 200 + 1]
        distances = np.array([np.median(abs(some - one[:, None]), axis=0) for one in some.T])
        learned = np.arange(self.shape.labelled, shapes.shape[1])
        usable = np.flatnonzero(visible[:, : self.shape.labelled].mean(axis=0) >= _OFTEN_VISIBLE)
        if not len(usable):
            return learned
        usable = usable[np.argsort(-abs(self.shape.mean[usable]), kind="stable")]
        most = _MOST_SEARCHED - len(learned)
        parts = np.sort(usable[spread_out(distances[np.ix_(usable, usable)], most, _LEAST_APART)])
        if self.shape.aligned:  # the others' learned parts frame them, so all must stay
            clear = distances[np.ix_(learned, parts)].min(axis=1) > _LEAST_APART
            learned = learned[clear] if len(parts) + clear.sum() >= _FEWEST_SEARCHED else learned
        return np.concatenate([parts, learned])

    def on_objects(
        self, labels: Sequence[Label], points: Points, axis: complex, recipe: StageRecipe
    ) -> Bools:
        """Which (n,) points of a photo show one of the `labels` as a stage knows the class.

        `axis` is the stage's `object_px` along its x, in the photo. An object of quite another size
        is clutter to it, and so is one at another angle if it sees objects upright.
        """
        boxes = np.reshape([label.box_xywh for label in labels], (-1, 4))
        apart = abs(to_xy(points)[:, None] - boxes[:, :2] - boxes[:, 2:] / 2)
        inside = (apart < (0.5 + _BOX_MARGIN) * boxes[:, 2:]).all(axis=2)
        for column in np.flatnonzero(inside.any(axis=0)).tolist():
            if (example := self.example_of.get(labels[column])) is None:
                continue
            own, rows = self.examples.axes[example], np.flatnonzero(inside[:, column])
            turned = (
                self.shape.aligned and recipe.upright and abs(np.angle(own / axis)) > LIKE_ANGLE
            )
            if turned or abs(np.log(abs(own / axis))) > recipe.scale + _UNLIKE_SIZE:
                inside[:, column] = False
            elif self.shape.aligned:
                outside = body_distances(self.landmarks[example, None], points[None, rows])[0]
                inside[rows, column] = outside < _HULL_MARGIN * abs(own)
        return inside.any(axis=1)

    def cut(self, recipes: Sequence[StageRecipe], rng: Generator) -> list[Crops]:
        """Crops by each recipe, decoding each photo once."""
        planned = [plan_crops(self.shape, self.examples, recipe, rng) for recipe in recipes]
        detail = max(recipe.object_px for recipe in recipes) / abs(self.examples.axes)
        by_photo: dict[Photo, list[int]] = {}
        for example in np.unique(np.concatenate([crops.examples for crops in planned])).tolist():
            by_photo.setdefault(self.sources[example][0], []).append(example)
        segmented = set(rng.permutation(list(self.example_of.values()))[:_SILHOUETTES].tolist())

        def render(photo: Photo) -> dict[Label, Points]:
            examples, outlines = by_photo[photo], {}
            canvas = Canvas(open_photo(photo), 0.8 * detail[examples].max())
            for example in examples:
                for crops in planned:
                    crops.render(example, canvas)
                if example in segmented and any(recipe.crowded for recipe in recipes):
                    label = self.sources[example][1]
                    outlines[label] = silhouette(canvas, label, self.landmarks[example])
            return outlines

        rendered = side_by_side(render, list(by_photo), PHOTOS_AT_ONCE)
        outlines = {label: outline for each in rendered for label, outline in each.items()}
        for crops, recipe in zip(planned, recipes, strict=True):
            self._augment(crops, recipe, outlines, rng)
        return planned

    def locate(self, crops: Crops, parts: Ints, recipe: StageRecipe, rng: Generator) -> Locations:
        """Choose and label the locations that teach a stage the landmarks `parts`."""
        points = choose_points(crops, parts, self.shape.labelled, recipe, rng)
        return self.label(crops, points, parts, recipe, rng)

    def label(
        self, crops: Crops, points: Points, parts: Ints, recipe: StageRecipe, rng: Generator
    ) -> Locations:
        """Give the crops' (N, n) points their targets, less those that may show another object."""
        foreign = self.on_others(self, crops, points, recipe)
        return label_points(crops, points, foreign, parts, self.shape.labelled, recipe, rng)

    def on_others(
        self, owner: "ClassData", crops: Crops, points: Points, recipe: StageRecipe
    ) -> Bools:
        """Which (N, n) points of the crops of `owner` show another object of this class."""
        in_photo, foreign = crops.to_photo(points), np.zeros(points.shape, bool)
        # A mirrored crop's x points against its frame's axis.
        axes = (
            to_points(crops.steps[..., 0]) * np.sign(np.linalg.det(crops.steps)) * recipe.object_px
        )
        for index, example in enumerate(crops.examples.tolist()):
            photo, own = owner.sources[example]
            if others := [label for label in self.labels_in(photo) if label is not own]:
                foreign[index] = self.on_objects(others, in_photo[index], axes[index], recipe)
        return foreign

    def _augment(
        self, crops: Crops, recipe: StageRecipe, outlines: dict[Label, Points], rng: Generator
    ) -> None:
        backdrops = self.backdrops(recipe, rng) if recipe.pasted or recipe.covered else [[]] * FOLDS
        sources = [self.sources[example] for example in crops.examples]
        segmented = sum(label in outlines for _, label in sources) / len(sources)
        crowded = min(recipe.crowded / max(segmented, 1e-9), _MOST_CROWDED)
        turn = self.shape.aligned and self.shape.any_angle
        generators = rng.spawn(len(sources))

        def augment(index: int) -> None:
            (photo, label), rng = sources[index], generators[index]
            own: list[Pixels] = backdrops[self.folds[crops.examples[index]]]
            if self.sizes.cropped and own:
                size = np.array([photo.width, photo.height])
                surround(crops, index, size, own[rng.integers(len(own))], rng)
            if label in outlines and rng.random() < crowded:
                crowd(crops, index, outlines[label], rng, turn=turn, upright=recipe.upright)
            vary(crops, index, self.shape.labelled, recipe, own, rng)

        side_by_side(augment, range(len(sources)))
        hide_marked_parts(crops)

    def backdrops(self, recipe: StageRecipe, rng: Generator) -> list[list[Pixels]]:
        """For each fold, pieces of its own photos that hold no object, and drawn clutter."""
        by_fold: list[list[Pixels]] = [[] for _ in range(FOLDS)]
        zoom, chosen = recipe.object_px / self.shape.size_px, rng.permutation(len(self.empty))
        for photo, fold in (self.empty[index] for index in chosen[:_BACKDROPS]):
            piece = background_piece(open_photo(photo), zoom, recipe.side, rng)
            down, right = recipe.side - np.array(piece.shape[:2])
            by_fold[fold].append(np.pad(piece, [(0, down), (0, right), (0, 0)], "symmetric"))
        count = max(_BACKDROPS - len(chosen), 1)
        drawn = [clutter_scene(rng, recipe.side, recipe.side) for _ in range(count)]
        return [pieces + drawn for pieces in by_fold]


def gather_class(
    object_class: ObjectClass,
    photos: Sequence[Photo],
    folds: Ints,
    options: TrainOptions,
    rng: Generator,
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
    chosen = np.sort(rng.permutation(len(found))[:MOST_EXAMPLES])
    found = sorted((found[index] for index in chosen), key=lambda row: row[2])
    # The mirror image of a solid has no pose.
    solid = object_class.parts_xyz_mm and options.mirror == "auto"
    shape, examples = learn_shape_model(
        [label for _, label, _ in found],
        object_class.flip_idx or pair_by_name(object_class.parts),
        any_angle=options.angles != "labelled",
        mirror="no" if solid else options.mirror,
    )
    sources = [found[index][:2] for index in examples.labels]
    sizes = learn_sizes(sources, abs(examples.axes).tolist())
    if options.angles == "auto" and sizes.cropped and not shape.aligned:
        # Turning blurs a box, and held-out crops hold no scene in which that cost would show.
        return gather_class(object_class, photos, folds, replace(options, angles="labelled"), rng)
    data = ClassData(
        object_class,
        replace(shape, turn_idx=object_class.turn_idx),
        replace(sizes, smallest_px=SMALLEST_PX),
        examples,
        sources,
        np.array([found[index][2] for index in examples.labels]),
        [pair for pair in zip(photos, folds.tolist(), strict=True) if not pair[0].labels],
    )
    if options.sizes == "any":
        least = data.fitted(RECIPES[options.preset]).search.object_px / _MOST_ENLARGED
        data = replace(data, sizes=Sizes((least, least + 1), (1e-5, 1.1), sizes.cropped, least))
    return data
