"""What the calibration of objects' scores needs: priors, and a common scale for all classes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from partwise.arrays import Floats
from partwise.data.dataset import ObjectClass, Photo
from partwise.evaluation.calibration import fit_calibration
from partwise.evaluation.metrics import FALSE
from partwise.options import TrainOptions
from partwise.recognisers.raw import RawDetections

# The priors' weights, for each true object of at least so many.
_LOOK_ALIKES, _HARD_OBJECTS, _FEWEST_TRUE = 0.8, 0.3, 20
_LOOK_ALIKE_SHARES = 0.3, 0.6  # of a true object's usual score
_HARD_SHARES = 0.15, 0.5  # of that score, above the best look-alike
_BOX_SHARES = 0.35, 0.7  # the same for classes with no parts
_CLASSICAL_SHARES = 0.55, 0.9  # the same for the classical bases, which more things can fool
_PLAIN_SCORE = 0.5  # look-alikes score no higher for the true objects scoring above this
_BOUNDARIES = 0.15, 0.8  # a score that is right half of the time lies between these


@dataclass(frozen=True, eq=False)
class ClassScores:
    """One class's raw scores: those that were measured, and the priors.

    Twenty photos and drawn clutter may hold no look-alike, and no true object that is hard to see.
    Without priors for them, the threshold could lie anywhere under the true objects' scores.
    """

    right: Floats
    wrong: Floats
    hard: Floats
    look_alikes: Floats

    @property
    def boundary(self) -> float:
        """The score that is right half of the time."""
        right, wrong = np.hstack([self.right, self.hard]), np.hstack([self.wrong, self.look_alikes])
        return float(np.clip(fit_calibration(right, wrong).score(0.5), *_BOUNDARIES))


def class_scores(
    held_out: Sequence[tuple[Photo, RawDetections]],
    clutter: Sequence[RawDetections],
    classes: Sequence[ObjectClass],
    options: TrainOptions,
) -> list[ClassScores]:
    """By class, from held-out photos and scenes of clutter."""
    found = [*(each for _, each in held_out), *clutter]
    matches = [each.match(photo.labels) for photo, each in held_out]
    verdicts = np.hstack([*matches, *(np.full(len(c.objects.scores), FALSE) for c in clutter)])
    scores = np.hstack([each.objects.scores for each in found])
    owners = np.hstack([each.objects.classes for each in found])
    by_class = []
    for index, object_class in enumerate(classes):
        right, wrong = (scores[(owners == index) & v] for v in (verdicts >= 0, verdicts == FALSE))
        by_class.append(ClassScores(right, wrong, *_priors(right, object_class, options)))
    return by_class


def class_gains(by_class: Sequence[ClassScores]) -> list[float]:
    """Factors for the classes' scores that let one threshold serve each as its own would.

    A thin bolt scores as a dot of clutter does for a class of washers.
    """
    boundaries = np.log([each.boundary for each in by_class])
    return np.exp(boundaries.mean() - boundaries).tolist()


def _priors(right: Floats, object_class: ObjectClass, options: TrainOptions) -> list[Floats]:
    usual = float(np.median(right)) if len(right) else _PLAIN_SCORE
    shares = _LOOK_ALIKE_SHARES if "backbone" in options.basis else _CLASSICAL_SHARES
    if object_class.parts:
        usual = min(usual, _PLAIN_SCORE)
    else:  # clutter imitates an outline more easily than it does named parts
        shares = max(shares, _BOX_SHARES)
    count = max(len(right), _FEWEST_TRUE)
    hard = shares[1] + np.linspace(*_HARD_SHARES, round(_HARD_OBJECTS * count))
    return [usual * hard, usual * np.linspace(*shares, round(_LOOK_ALIKES * count))]
