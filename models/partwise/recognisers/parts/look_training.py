"""Trains one class's second look, on aligned crops and on the search's false candidates."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from partwise.arrays import Floats, Ints, to_points
from partwise.bases import Basis
from partwise.geometry.boxes import overlap
from partwise.options import TrainOptions
from partwise.recognisers.framework.canvas import middle
from partwise.recognisers.parts.class_data import ClassData
from partwise.recognisers.parts.crops import Crops
from partwise.recognisers.parts.mining import mined_samples
from partwise.recognisers.parts.mistakes import FalseCandidate, false_candidates
from partwise.recognisers.parts.recipe import StageRecipe
from partwise.recognisers.parts.samples import Samples, choose_points, describe_crops
from partwise.recognisers.parts.scenes import Scene
from partwise.recognisers.parts.search import Evidence
from partwise.recognisers.parts.second_look import Decoding, SecondLook, crop_frames
from partwise.recognisers.parts.stage import Stage
from partwise.recognisers.parts.stage_training import StageTrainer

_FALSE_CROPS, _DRAWN_CROPS = 0.25, 0.2  # at most, as shares of the true ones
# Labelled parts get this share of the even samples, and this much of those again by mining.
_EVEN, _MINED = 0.7, 0.7
_MINED_CROPS = 2  # one in so many
_CROPS_A_MISTAKE = 4  # of another class, for each false candidate on one of its objects
_CLUTTER_SCATTER = 0.1  # of a false candidate's size: its samples' spread about its landmarks
_VOTE_SHARE = 0.3  # the votes' error covariance, as a share of the training shapes' covariance
_LEAST_MOTION = 0.008  # of any part by itself, as a share of the object's size
_SHAPE_FOLDS = 5


class LookTrainer:
    """Learns the crops and its errors on them at once. `fits` then adds the search's mistakes."""

    def __init__(
        self,
        data: ClassData,
        crops: Crops,
        basis: Basis,
        recipe: StageRecipe,
        options: TrainOptions,
        rng: Generator,
    ) -> None:
        self._data, self._basis, self._recipe, self._rng = data, basis, recipe, rng
        mines = data.shape.labelled > 0  # a box's learned parts have no look of their own to tell
        even = replace(recipe, samples=round(_EVEN * recipe.samples)) if mines else recipe
        locations = data.locate(crops, np.arange(crops.landmarks.shape[1]), even, rng)
        samples = locations.described(basis, crops.images, data.folds[crops.examples])
        shapes = (crops.landmarks - middle(recipe.side)) / recipe.object_px
        self._shapes, self._examples = np.hstack([shapes.real, shapes.imag]), crops.examples
        self._template = samples[[0]]
        self._trainer = StageTrainer(samples, basis.taps, recipe, options, rng)
        if mines:
            [rough], count = self._trainer.rough_fits([()]), round(_MINED * len(samples.folds))
            some = crops[::_MINED_CROPS]
            self._trainer.add(mined_samples(data, some, basis, rough, recipe, count, rng))

    def rough(self, held_out: Sequence[Collection[int]]) -> list[SecondLook]:
        """Quick looks, which have seen no false candidate: one without each set of folds."""
        return list(map(self._look, self._trainer.rough_fits(held_out), held_out))

    def fits(
        self,
        scenes: Sequence[Scene],
        evidence: Sequence[list[Evidence]],
        all_data: Sequence[ClassData],
    ) -> list[SecondLook]:
        """The second look without each fold in turn, then with all."""
        most = round(_FALSE_CROPS * self._recipe.crops)
        false = false_candidates(self._data, zip(scenes, evidence, strict=True), self._recipe, most)
        for rival, mistakes in self._rivals(false[: most // 2], all_data):
            self._trainer.add(self._rival_clutter(rival, mistakes))
        shape = self._data.shape
        if shape.aligned and not shape.any_angle and not shape.turn_idx:
            self._trainer.add(
                self._rival_clutter(self._overturned(), most // (2 * _CROPS_A_MISTAKE))
            )
        # Look-alikes in the user's photos would crowd out the unfamiliar, which counts too.
        drawn = [each for each in false if each.scene.drawn][
            : round(_DRAWN_CROPS * self._recipe.crops)
        ]
        if false := [each for each in false[:most] if not each.scene.drawn] + drawn:
            self._trainer.add(self._clutter(false))
        return [self._look(stage, [fold]) for fold, stage in enumerate(self._trainer.fits())]

    def _look(self, stage: Stage, without: Collection[int]) -> SecondLook:
        held_out = np.isin(self._data.folds[self._examples], list(without))
        used, recipe = ~held_out | held_out.all(), self._recipe
        labels = self._data.examples.labels[self._examples[used]]
        covariance = _vote_covariance(self._shapes[used], labels)
        return SecondLook(stage, recipe.side, recipe.object_px, covariance, Decoding(recipe.blob))

    def _rivals(
        self, false: Sequence[FalseCandidate], all_data: Sequence[ClassData]
    ) -> list[tuple[ClassData, int]]:
        """The other classes that the false candidates lie on, and how many lie on each."""
        mistaken = Counter(
            label.class_name
            for each in false
            for box in self._data.shape.boxes(each.landmarks[None])
            for label in each.scene.photo.labels
            if overlap(box, np.array(label.box_xywh), of_first=True) > 0.6
        )
        others = [data for data in all_data if data.object_class is not self._data.object_class]
        counts = [(other, mistaken[other.object_class.name]) for other in others]
        return [(other, count) for other, count in counts if count > 2]

    def _overturned(self) -> ClassData:
        """The class at angles that it is not to be found at, and that no photo shows it at."""
        examples = self._data.examples
        turns = np.exp(1j * np.pi * self._rng.uniform(0.5, 1.5, len(examples.axes)))
        return replace(self._data, examples=replace(examples, axes=examples.axes * turns))

    def _rival_clutter(self, rival: ClassData, mistakes: int) -> Samples:
        """Samples on another class's objects, varied as much as the class's own are."""
        few, shape = self._recipe.plain(_CROPS_A_MISTAKE * mistakes), rival.shape
        [crops] = rival.cut([few], self._rng)
        points = choose_points(crops, np.arange(len(shape.mean)), shape.labelled, few, self._rng)
        index, column = np.nonzero(~self._data.on_others(rival, crops, points, few))
        described = describe_crops(self._basis, crops.images, index, points[index, column])
        return self._template.clutter_like(described, rival.folds[crops.examples][index])

    def _clutter(self, false: Sequence[FalseCandidate]) -> Samples:
        """Samples where each false candidate expects its landmarks and its body."""
        data, recipe = self._data, self._recipe
        false = sorted(false, key=lambda each: each.scene.fold)
        landmarks = np.array([each.landmarks for each in false])
        frames = data.shape.frames(landmarks)
        chosen = self._rng.integers(
            landmarks.shape[1], size=(len(false), recipe.samples // recipe.crops)
        )
        scatter = to_points(self._rng.normal(0, _CLUTTER_SCATTER, (*chosen.shape, 2)))
        points = np.take_along_axis(landmarks, chosen, axis=1) + scatter * abs(frames.axes)[:, None]
        images, clear = [], []
        for row, (each, axis) in enumerate(zip(false, frames.axes, strict=True)):
            images.append(
                crop_frames(each.scene.canvas, frames[[row]], recipe.object_px, recipe.side)
            )
            clear.append(
                ~data.on_objects(data.labels_in(each.scene.photo), points[row], axis, recipe)
            )
        crops, column = np.nonzero(clear)
        in_crops = (frames.from_photo(points) * recipe.object_px + middle(recipe.side))[
            crops, column
        ]
        described = describe_crops(self._basis, np.concatenate(images), crops, in_crops)
        return self._template.clutter_like(
            described, np.array([e.scene.fold for e in false])[crops]
        )


def _vote_covariance(shapes: Floats, labels: Ints) -> Floats:
    """The covariance of the votes' errors, from the (N, 2L) shapes in crops of (N,) objects.

    Votes err along the ways in which shapes vary. Twenty shapes don't show them all, so each part
    may also move by itself, as far as it strays from where the other parts put it in shapes that
    were left out: hardly at all on a rigid object, and far for a paw.
    """
    steady = _LEAST_MOTION**2 * np.eye(shapes.shape[1])
    strays = [np.zeros((1, shapes.shape[1]))]
    for left_out in (labels % _SHAPE_FOLDS == fold for fold in range(_SHAPE_FOLDS)):
        if (~left_out).sum() > 1:
            precision = np.linalg.inv(np.cov(shapes[~left_out].T) + steady)
            offsets = shapes[left_out] - shapes[~left_out].mean(axis=0)
            strays.append(offsets @ precision / np.diag(precision))
    motion = np.diag((np.vstack(strays) ** 2).mean(axis=0))
    return (_VOTE_SHARE * np.cov(shapes.T) + motion + steady).astype(np.float32)
