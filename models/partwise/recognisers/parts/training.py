"""Trains the parts recogniser, class by class, and runs it on held-out photos."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from partwise.data.dataset import ObjectClass, Photo, Visibility
from partwise.evaluation.calibration import fit_calibration
from partwise.evaluation.folds import fold_of
from partwise.options import TrainOptions
from partwise.recognisers.auto_basis import choose_basis
from partwise.recognisers.base import Progress, Trained
from partwise.recognisers.parts.basis_training import train_bases
from partwise.recognisers.parts.class_data import agree_on_turning, gather_class
from partwise.recognisers.parts.detector import ClassDetector
from partwise.recognisers.parts.look_training import train_second_look
from partwise.recognisers.parts.recipe import FOLDS, RECIPES
from partwise.recognisers.parts.recogniser import PartsRecogniser, look_basis
from partwise.recognisers.parts.replies import Findings, as_raw
from partwise.recognisers.parts.scenes import Scene, drawn_scenes, photo_scenes
from partwise.recognisers.parts.search_training import train_search
from partwise.recognisers.parts.second_look import SecondLook
from partwise.recognisers.raw import RawDetections, landmark_name

_DRAWN_TO_LEARN, _DRAWN_TO_CALIBRATE = 48, 24
_LEAST_SCORE = 0.12  # held-out candidates under this are far from any threshold
_LOOK_ALIKES, _LOOK_ALIKE_SHARES = 16, (0.3, 0.6)  # of a true object's usual score
_CLASSICAL_SHARES = 0.55, 0.9  # the same for the classical bases, which more things can fool
_PLAIN_SCORE = 0.5  # look-alikes score no higher for the true objects scoring above this
_PLACED = 0.1  # of an object's size: a part this near its label is rightly placed
# A perfect peak's error, as a share of the held-out parts' median error, and its bounds.
_PEAK_SHARE, _PEAK_ERRORS = 0.15, (0.002, 0.008)
_ENOUGH_HIDDEN = 10  # held-out hidden parts, to learn from them when a part counts as seen


def train(
    photos: Sequence[Photo],
    classes: Sequence[ObjectClass],
    options: TrainOptions,
    progress: Progress,
) -> Trained:
    rng = np.random.default_rng(options.seed)
    recipe = RECIPES[options.preset].for_classes(len(classes))
    folds = fold_of(photos, FOLDS)
    progress("reading photos", 0.0)
    all_data = agree_on_turning(
        [gather_class(object_class, photos, folds, rng) for object_class in classes]
    )
    details: dict[str, Any] = {"folds": FOLDS}
    if options.basis == ("auto",):
        progress("choosing a basis", 0.02)
        names, details["auto_basis"] = choose_basis(all_data, recipe.look, rng)
        options = replace(options, basis=names)
    basis, further = train_bases(all_data, recipe, options, rng)
    recipes = [recipe.for_shape(s.shape, s.sizes, s.breadth) for s in all_data]
    sizes, object_px = [s.sizes for s in all_data], [each.search.object_px for each in recipes]
    real = photo_scenes(photos, folds.tolist(), sizes, object_px, basis, rng)
    scenes = real + drawn_scenes(_DRAWN_TO_LEARN, len(all_data), basis, rng)

    by_class = []
    for index, (data, own) in enumerate(zip(all_data, recipes, strict=True)):
        start, step = 0.1 + 0.75 * index / len(all_data), 0.75 / len(all_data)
        progress(f"learning the parts and groups of {data.object_class.name}", start)
        crops = data.cut([own.search, own.look], rng)  # popped, so that each is freed once used
        searches = train_search(data, index, crops.pop(0), scenes, basis, own, options, rng)
        progress(f"learning the second look at {data.object_class.name}", start + step / 3)
        looks: Sequence[SecondLook | None] = [None] * len(searches)
        if options.second_look:
            both = look_basis(basis, further)
            looks = train_second_look(
                all_data, index, crops.pop(), scenes, searches, both, own.look, options, rng
            )
        known = data.object_class, data.shape, data.sizes
        by_class.append(
            [
                ClassDetector(*known, *pair, recipe.looks)
                for pair in zip(searches, looks, strict=True)
            ]
        )

    progress("trying held-out photos", 0.85)
    *fold_fits, final = (
        PartsRecogniser(basis, detectors, further) for detectors in zip(*by_class, strict=True)
    )
    findings = [_find(fold_fits[scene.fold], scene) for scene in real]
    drawn = drawn_scenes(_DRAWN_TO_CALIBRATE, len(all_data), basis, rng)
    false = [_find(fold_fits[scene.fold], scene) for scene in drawn]
    detectors = tuple(_calibrate_parts(detector, real, findings) for detector in final.detectors)
    held_out = [
        (scene.photo, as_raw(classes, found, scene.photo.width, scene.photo.height))
        for scene, found in zip(real, findings, strict=True)
    ]
    return Trained(
        replace(final, detectors=detectors),
        held_out,
        [
            *([s for each in found for s in each.objects.scores.tolist()] for found in false),
            _look_alikes(held_out, options),
        ],
        details | {"classes": [_describe(detector) for detector in detectors]},
    )


def _find(recogniser: PartsRecogniser, scene: Scene) -> list[Findings]:
    size = scene.photo.width, scene.photo.height
    return recogniser.find(size, scene.canvas, scene.plan, scene.tiles.__getitem__, _LEAST_SCORE)


def _look_alikes(
    held_out: Sequence[tuple[Photo, RawDetections]], options: TrainOptions
) -> list[float]:
    """A prior for calibration: the scores of things in the world that resemble the object.

    Twenty photos and drawn clutter may hold no such thing, and would then put the threshold
    anywhere under the true objects' scores.
    """
    right = [
        score
        for photo, found in held_out
        for score in found.objects.scores[found.match(photo.labels) >= 0].tolist()
    ]
    usual = min(float(np.median(right)), _PLAIN_SCORE) if right else _PLAIN_SCORE
    shares = _LOOK_ALIKE_SHARES if "backbone" in options.basis else _CLASSICAL_SHARES
    return (usual * np.linspace(*shares, _LOOK_ALIKES)).tolist()


def _calibrate_parts(
    detector: ClassDetector, scenes: Sequence[Scene], findings: Sequence[list[Findings]]
) -> ClassDetector:
    """Learn from held-out objects how far to trust a part's peak, and what its score says."""
    rows = [np.empty((3, 0))]
    for scene, found in zip(scenes, findings, strict=True):
        own = [each for each in found if each.detector.object_class is detector.object_class]
        raw = as_raw([detector.object_class], own, scene.photo.width, scene.photo.height)
        for row, index in enumerate(
            raw.match(scene.photo.labels) if detector.object_class.parts else []
        ):
            if index >= 0:
                label, placed = scene.photo.labels[index], raw.objects.parts_xy[row]
                errors = np.linalg.norm(placed - label.parts_xy, axis=1) / max(label.box_xywh[2:])
                rows.append(np.stack([own[0].objects.part_scores[row], label.visibility, errors]))
    scores, visibility, errors = np.hstack(rows)
    visible, hidden = (scores[visibility == v] for v in (Visibility.VISIBLE, Visibility.HIDDEN))
    usual = float(np.median(visible)) if len(visible) else 0.8
    right = (visibility == Visibility.VISIBLE) & (errors < _PLACED)
    wrong = scores[~right & (visibility != Visibility.UNLABELLED)]
    # Labels may show no failure at all, but a part that doesn't show is surely not seen.
    absent = np.linspace(0, 0.6 * usual, 3 + len(visible) // 10)
    calibration = fit_calibration(np.append(scores[right], usual), np.concatenate([wrong, absent]))
    seen_score = 0.65 * usual
    if len(hidden) >= _ENOUGH_HIDDEN and len(visible):
        balanced = fit_calibration(np.resize(visible, 500), np.resize(hidden, 500))
        seen_score = float(np.clip(balanced.score(0.5), 0.4 * usual, 0.95 * usual))
    look, misses = detector.second_look, errors[visibility == Visibility.VISIBLE]
    if look and len(misses):
        peak_error = float(np.clip(_PEAK_SHARE * np.median(misses), *_PEAK_ERRORS))
        look = replace(look, peak_error=peak_error)
    return replace(detector, second_look=look, part_calibration=calibration, seen_score=seen_score)


def _describe(detector: ClassDetector) -> dict[str, Any]:
    """What the detector searches for, and with which groups, for the quality report."""
    shape, search = detector.shape, detector.search
    names = [
        landmark_name(detector.object_class, landmark) for landmark in search.searched.tolist()
    ]
    grouped = {part for group in search.groups.groups for part in group.parts}
    tilt = 180 if shape.turns or shape.quarter_turns else round(shape.tilt_deg)
    return {
        "name": detector.object_class.name,
        "size_px": [round(size) for size in detector.sizes.pixels],
        "size_share": [round(share, 3) for share in detector.sizes.shares],
        "angle_deg": [-tilt, tilt],
        "groups": [
            {"parts": [names[part] for part in group.parts], "rating": round(group.rating, 3)}
            for group in search.groups.groups
        ],
        "ungrouped_parts": [name for part, name in enumerate(names) if part not in grouped],
    }
