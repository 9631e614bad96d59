"""A model's calibration, threshold and quality report, all from its held-out training photos."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from partwise.arrays import Floats
from partwise.data.dataset import ObjectClass
from partwise.evaluation.calibration import Calibration, fit_calibration
from partwise.evaluation.metrics import FALSE, Evaluation, evaluate
from partwise.recognisers.base import Trained
from partwise.recognisers.replies import build_reply

_ENOUGH_VIEWS = 5  # of a part; with fewer, its position rests mostly on the other parts


@dataclass(frozen=True)
class QualityReport:
    """What to expect of a model. From 20 photos, these are rough estimates."""

    threshold: float
    training_photos: int
    held_out: Evaluation  # each photo scored by a fit that saw neither it nor its neighbours
    warnings: tuple[str, ...]
    details: dict[str, Any]  # by kind: the sizes and angles searched, the groups kept, choices made


def assess(
    trained: Trained, classes: Sequence[ObjectClass], training_photos: int
) -> tuple[Calibration, QualityReport]:
    right, wrong = [], [score for scene in trained.clutter_scores for score in scene]
    for photo, found in trained.held_out:
        matches = found.match(photo.labels)
        right += found.objects.scores[matches >= 0].tolist()
        wrong += found.objects.scores[matches == FALSE].tolist()
    calibration = fit_calibration(np.array(right + trained.hard_scores), np.array(wrong))
    objects = sum(not label.ignored for photo, _ in trained.held_out for label in photo.labels)
    threshold = _threshold(np.array([calibration.probability(s) for s in right + wrong]), objects)
    calibrated = [(photo, build_reply(found, calibration)) for photo, found in trained.held_out]
    held_out = evaluate(calibrated, classes, threshold)
    warnings = trained.warnings + _warnings(
        held_out, every_photo=len(calibrated) == training_photos
    )
    return calibration, QualityReport(
        threshold, training_photos, held_out, warnings, trained.details
    )


def _threshold(probabilities: Floats, objects: int) -> float:
    """Half the best expected F1, where calibrated scores give the best F1 (Lipton et al., 2014).

    That is far steadier than the best threshold on the few held-out photos themselves.
    """
    hits = np.cumsum(np.sort(probabilities)[::-1])
    expected_f1 = 2 * hits / (np.arange(len(hits)) + 1 + objects)
    return round(float(np.clip(expected_f1.max(initial=0) / 2, 0.25, 0.5)), 3)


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
