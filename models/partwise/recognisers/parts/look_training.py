"""Trains one class's second look, on aligned crops and on the search's false candidates."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from partwise.arrays import Floats, Ints, Points, to_points
from partwise.bases import Basis
from partwise.options import TrainOptions
from partwise.recognisers.framework.canvas import middle
from partwise.recognisers.parts.class_data import ClassData
from partwise.recognisers.parts.crops import Crops
from partwise.recognisers.parts.recipe import StageRecipe
from partwise.recognisers.parts.samples import Samples, choose_points, describe_crops
from partwise.recognisers.parts.scenes import Scene, on_labels
from partwise.recognisers.parts.search import CoarseSearch
from partwise.recognisers.parts.second_look import SecondLook
from partwise.recognisers.parts.stage_training import StageTrainer

_FALSE_CROPS, _DRAWN_CROPS = 0.25, 0.2  # at most, as shares of the true ones
_CROPS_A_MISTAKE = 4  # of another class, for each false candidate on one of its objects
_VOTE_SHARE = 0.3  # the votes' error covariance, as a share of the training shapes' covariance
_LEAST_MOTION = 0.008  # of any part by itself, as a share of the object's size
_SHAPE_FOLDS = 5


def train_second_look(
    all_data: Sequence[ClassData],
    class_index: int,
    crops: Crops,
    scenes: Sequence[Scene],
    searches: Sequence[CoarseSearch],
    basis: Basis,
    recipe: StageRecipe,
    options: TrainOptions,
    rng: Generator,
) -> list[SecondLook]:
    """The second look without each fold in turn, then with all."""
    data = all_data[class_index]
    folds = data.folds[crops.examples]
    locations = data.locate(crops, np.arange(crops.landmarks.shape[1]), recipe, rng)
    samples = locations.described(basis, crops.images, folds)
    shapes, examples = (crops.landmarks - middle(recipe.side)) / recipe.object_px, crops.examples
    shapes = np.hstack([shapes.real, shapes.imag])
    del crops  # its pixels are a tenth of the peak of memory
    trainer = StageTrainer(samples, basis.taps, recipe, options, rng)
    false = _false_candidates(data, class_index, scenes, searches)
    most = round(_FALSE_CROPS * recipe.crops)
    rivals = _rivals(all_data, data, false[:most])
    # Look-alikes in the user's photos would crowd out the unfamiliar, which must be learned too.
    drawn = [row for row in false if row[0].drawn][: round(_DRAWN_CROPS * recipe.crops)]
    false = [row for row in false[:most] if not row[0].drawn] + drawn
    if false:
        trainer.add(_clutter(data, samples, false, basis, recipe, rng))
    for pair in rivals:
        trainer.add(_rival_clutter(data, samples, *pair, basis, recipe, rng))

    return [
        SecondLook(
            stage, recipe.side, recipe.object_px, _vote_covariance(shapes[used], examples[used])
        )
        for fold, stage in enumerate(trainer.fits())
        for used in [(folds != fold) | (folds == fold).all()]
    ]


def _vote_covariance(shapes: Floats, examples: Ints) -> Floats:
    """The covariance of the votes' errors, from the (N, 2L) shapes in crops of (N,) objects.

    Votes err along the ways in which shapes vary. Twenty shapes don't show them all, so each part
    may also move by itself, as far as it strays from where the other parts put it in shapes that
    were left out: hardly at all on a rigid object, and far for a paw.
    """
    steady = _LEAST_MOTION**2 * np.eye(shapes.shape[1])
    strays = [np.zeros((1, shapes.shape[1]))]
    for left_out in (examples % _SHAPE_FOLDS == fold for fold in range(_SHAPE_FOLDS)):
        if (~left_out).sum() > 1:
            precision = np.linalg.inv(np.cov(shapes[~left_out].T) + steady)
            offsets = shapes[left_out] - shapes[~left_out].mean(axis=0)
            strays.append(offsets @ precision / np.diag(precision))
    motion = np.diag((np.vstack(strays) ** 2).mean(axis=0))
    return (_VOTE_SHARE * np.cov(shapes.T) + motion + steady).astype(np.float32)


def _false_candidates(
    data: ClassData, class_index: int, scenes: Sequence[Scene], searches: Sequence[CoarseSearch]
) -> list[tuple[Scene, Points]]:
    """The landmarks of candidates that lie on no object of the class, the most misleading first."""
    false = []
    for scene in scenes:
        own = [label for label in scene.photo.labels if label.class_name == data.object_class.name]
        for tile in scene.tiles_for(class_index):
            evidence = searches[scene.fold](tile, data.shape)
            clear = on_labels(own, evidence.landmarks).mean(axis=1) < 0.3
            pairs = zip(evidence.scores[clear], evidence.landmarks[clear], strict=True)
            false += [(score, scene, landmarks) for score, landmarks in pairs]
    false.sort(key=lambda row: -row[0])
    return [row[1:] for row in false]


def _rivals(
    all_data: Sequence[ClassData], data: ClassData, false: list[tuple[Scene, Points]]
) -> list[tuple[ClassData, int]]:
    """The other classes that the false candidates lie on, and how many lie on each."""
    mistaken = Counter(
        label.class_name
        for scene, landmarks in false[: len(false) // 2]
        for label in scene.photo.labels
        if on_labels([label], landmarks).mean() > 0.7
    )
    counts = [(other, mistaken[other.object_class.name]) for other in all_data if other is not data]
    return [(other, count) for other, count in counts if count > 2]


def _rival_clutter(
    data: ClassData,
    like: Samples,
    rival: ClassData,
    mistakes: int,
    basis: Basis,
    recipe: StageRecipe,
    rng: Generator,
) -> Samples:
    """Samples on another class's objects, varied as much as the class's own are."""
    few = replace(recipe, crops=_CROPS_A_MISTAKE * mistakes, pasted=0, covered=0)
    [crops] = rival.cut([few], rng)
    points = choose_points(crops, np.arange(len(rival.shape.mean)), rival.shape.labelled, few, rng)
    index, column = np.nonzero(~rival.on_others(crops, points, data.object_class))
    described = describe_crops(basis, crops.images, index, points[index, column])
    return like.clutter_like(described, rival.folds[crops.examples][index])


def _clutter(
    data: ClassData,
    like: Samples,
    false: list[tuple[Scene, Points]],
    basis: Basis,
    recipe: StageRecipe,
    rng: Generator,
) -> Samples:
    """Samples where each false candidate expects its landmarks and its body."""
    false = sorted(false, key=lambda row: row[0].fold)
    landmarks = np.array([row[1] for row in false])
    centres, axes = data.shape.frames(landmarks)
    steps = axes / recipe.object_px
    images = [
        s.canvas.crop(c, step, recipe.side)
        for (s, _), c, step in zip(false, centres, steps, strict=True)
    ]
    chosen = rng.integers(landmarks.shape[1], size=(len(false), recipe.samples))
    scatter = to_points(rng.normal(0, 0.1, (*chosen.shape, 2))) * abs(axes)[:, None]
    in_photo = np.take_along_axis(landmarks, chosen, axis=1) + scatter
    clear = [
        ~on_labels(
            [a for a in scene.photo.labels if a.class_name == data.object_class.name], points
        )
        for (scene, _), points in zip(false, in_photo, strict=True)
    ]
    crops, column = np.nonzero(clear)
    points = ((in_photo - centres[:, None]) / steps[:, None] + middle(recipe.side))[crops, column]
    folds = np.array([scene.fold for scene, _ in false])[crops]
    return like.clutter_like(describe_crops(basis, np.stack(images), crops, points), folds)
