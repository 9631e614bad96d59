"""A model's calibration, threshold and quality report, all from its held-out training photos."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from partwise.arrays import Floats, Points
from partwise.data.dataset import ObjectClass, Photo
from partwise.evaluation.calibration import Calibration, fit_calibration
from partwise.evaluation.copies import label_points
from partwise.evaluation.folds import FOLDS, PhotoFolds
from partwise.evaluation.metrics import FALSE, Evaluation, evaluate
from partwise.recognisers.base import Trained
from partwise.recognisers.replies import build_reply

_ENOUGH_VIEWS = 5  # of a part; with fewer, its position rests mostly on the other parts
_ENOUGH_POSES = 5
_SAME_POSE = 0.04  # of an object's size, on average over its box's corners and its parts


@dataclass(frozen=True, repr=False)
class QualityReport:
    """What to expect of a model. From 20 photos, these are rough estimates."""

    threshold: float
    training_photos: int
    # Each distinct photo, scored by classifiers that were fitted without its fold. It lacks the
    # classes that had too few photos to hold out, and with `photos` 0 its figures mean nothing.
    held_out: Evaluation
    warnings: tuple[str, ...]
    details: dict[str, Any]  # by kind: the sizes and angles searched, the groups kept, choices made

    def __repr__(self) -> str:
        """A summary: a notebook would otherwise print every point of the curve."""
        held = self.held_out
        figures = f"F1 {held.f1:.3f} on {held.photos} held out" if held.photos else "none held out"
        title = f"{self.training_photos} training photos, {figures}, threshold {self.threshold:.2f}"
        return "\n  ".join([f"<QualityReport: {title}", *self.coverage, *self.warnings]) + ">"

    @property
    def coverage(self) -> tuple[str, ...]:
        """For each class of a detector, a sentence on the angles and sizes that it searches."""
        scanned = [
            {"name": name, "size_px": size_px, "turns": name in self.details["turning_classes"]}
            for name, size_px in self.details.get("object_size_px", {}).items()
        ]
        return tuple(map(_coverage, self.details.get("classes", scanned)))


def _coverage(searched: dict[str, Any]) -> str:
    angles = "at every quarter turn" if searched.get("turns") else "at its labelled angles"
    if "angle_deg" in searched:
        low, high = searched["angle_deg"]
        angles = "at any angle" if high - low >= 360 else f"within {high}° of its usual angle"
    if (order := searched.get("symmetry", 1)) > 1:
        angles += f" (the same every {360 / order:g}°)"
    least, most = searched["size_px"]
    most = "the whole photo" if searched.get("any_size") else f"{most:.0f} px"
    mirrored = "also mirrored" if searched.get("mirrored") else "not mirrored"
    return (
        f"'{searched['name']}' is covered {angles}, from {least:.0f} px long to {most}, {mirrored}."
    )


def assess(
    trained: Trained, classes: Sequence[ObjectClass], photos: Sequence[Photo]
) -> tuple[Calibration, QualityReport]:
    right, wrong = [], [score for scene in trained.clutter_scores for score in scene]
    for photo, found in trained.held_out:
        matches = found.match(photo.labels)
        right += found.objects.scores[matches >= 0].tolist()
        wrong += found.objects.scores[matches == FALSE].tolist()
    calibration = fit_calibration(np.array(right + trained.hard_scores), np.array(wrong))
    objects = sum(not label.ignored for photo, _ in trained.held_out for label in photo.labels)
    threshold = _threshold(np.array([calibration.probability(s) for s in right + wrong]), objects)
    split = trained.split
    untested = set(split.untested if split else ())
    tested = [cls for cls in classes if cls.name not in untested]
    calibrated = [
        (photo, build_reply(found, calibration))
        for photo, found in trained.held_out
        if tested and untested.isdisjoint(photo.shown_classes)
        if photo.name not in trained.unreported
    ]
    held_out = evaluate(calibrated, tested, threshold)
    warnings = (
        *(_variety_warnings(photos, split) if split else ()),
        *trained.warnings,
        *_warnings(
            held_out, every_photo=len(calibrated) == len(split.distinct if split else photos)
        ),
    )
    return calibration, QualityReport(threshold, len(photos), held_out, warnings, trained.details)


def _threshold(probabilities: Floats, objects: int) -> float:
    """Half the best expected F1, where calibrated scores give the best F1 (Lipton et al., 2014).

    That is far steadier than the best threshold on the few held-out photos themselves.
    """
    hits = np.cumsum(np.sort(probabilities)[::-1])
    expected_f1 = 2 * hits / (np.arange(len(hits)) + 1 + objects)
    return round(float(np.clip(expected_f1.max(initial=0) / 2, 0.25, 0.5)), 3)


def _variety_warnings(photos: Sequence[Photo], split: PhotoFolds) -> Iterator[str]:
    if copies := len(photos) - len(split.distinct):
        yield (
            f"Near-copies of other photos make up {copies} of the {len(photos)} training photos. "
            "Each counts with its original, once, in this report."
        )
    for name in split.untested:
        yield (
            f"Class '{name}' has no held-out figures, and its confidences are rough: apart from "
            f"near-copies, it is in fewer than {FOLDS} photos. Label photos that differ."
        )
    labelled: dict[str, list[Points]] = {}
    for label in (label for photo in photos for label in photo.labels):
        # A box says too little of a pose: those of round things are all alike.
        if not label.ignored and np.count_nonzero(label.visibility) > 1:
            labelled.setdefault(label.class_name, []).append(label_points(label))
    for name, points in labelled.items():
        if (poses := _count_poses(np.array(points))) < min(_ENOUGH_POSES, len(points) / 2):
            yield (
                f"The {len(points)} labels of class '{name}' show only {poses} distinct "
                f"pose{'s' * (poses > 1)}, so nothing here tells how other poses will go. Label it "
                "at other angles and sizes, and in other postures."
            )


def _count_poses(points: Points) -> int:
    """How many of N objects' `label_points` differ by more than their place, up to enough."""
    points, poses = points - points[:, :2].mean(axis=1, keepdims=True), 0
    while len(points) and poses < _ENOUGH_POSES:
        apart = np.nanmean(abs(points - points[0]), axis=1)
        points, poses = points[apart > _SAME_POSE * abs(points[0, 1] - points[0, 0])], poses + 1
    return poses


def _warnings(held_out: Evaluation, *, every_photo: bool) -> tuple[str, ...]:
    warnings = []
    for result in held_out.classes:
        if result.missed > result.found:
            warnings.append(
                f"Only {result.found} of {result.objects} held-out objects of class "
                f"'{result.name}' were found. Check the labels of the worst photos, and label "
                "more photos."
            )
        warnings += [
            f"Part '{part.name}' of class '{result.name}' is visible in {part.visible} objects; "
            f"label at least {_ENOUGH_VIEWS} for it to be found by its own look."
            for part in result.parts
            if part.visible < _ENOUGH_VIEWS and every_photo
        ]
    return tuple(warnings)
