"""Learns the looks of the individuals that the labels name, and keeps the names that hold up."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from partwise.arrays import Floats, Ints
from partwise.data.dataset import Label, Photo
from partwise.data.images import decode_image
from partwise.data.warning_log import listed
from partwise.evaluation.folds import FOLDS
from partwise.evaluation.metrics import match
from partwise.individuals import CELLS, Individuals, distance, grid_on, looks_of, plainly_nearest
from partwise.model import Model

_PLACEHOLDER = re.compile(r"(individual|track_)\d+")  # DeepLabCut's and SLEAP's own names
_MAX_INDIVIDUALS = 50  # of a class
_LEAST_PHOTOS, _MOST_PHOTOS = 6, 40  # of an individual
_SIDE = 0.6  # of the object's length. A wider grid learns its neighbours and the floor
# Each example is also taken a little shifted, turned, scaled and relit.
_VARIATIONS, _SHIFT, _TURN_RAD, _SCALE, _GAIN = 8, 0.05, 0.09, 0.03, 0.08
_NOISE = 12.0  # grey levels that count for little in the grid's middle; more towards its edge
_LEAST_SEPARATION = 3.0  # Mahalanobis distance from the nearest other individual
_LEAST_RECALL, _LEAST_PRECISION = 0.6, 0.9  # of a name, in held-out photos
_FAMILIAR = 1.5  # times the furthest that a held-out example lies from its individual's mean


def with_individuals(model: Model, photos: Sequence[Photo]) -> Model:
    """The model, able to name the individuals of its training photos that differ in looks."""
    learned, warnings = [], []
    for cls in () if model.is_categoriser else model.classes:
        named = [[each for each in photo.labels if _is_named(each, cls.name)] for photo in photos]
        names = sorted({each.individual or "" for labels in named for each in labels})
        if len(names) < 2:
            continue
        individuals = _learn(model, cls.name, photos, named)
        kept = individuals.kept_names if individuals else ()
        if individuals and kept:
            learned.append(individuals)
        if lost := [name for name in names if name not in kept]:
            warnings.append(
                f"These individuals of class '{cls.name}' can't be told by their looks, so their "
                f"tracks in a video get numbers: {listed(lost)}. A name needs a size, colour or "
                f"mark of its own, and {_LEAST_PHOTOS} photos that each show it once; a class may "
                f"have {_MAX_INDIVIDUALS} names."
            )
    report = replace(model.report, warnings=(*model.report.warnings, *warnings))
    return replace(model, individuals=tuple(learned), report=report)


def _is_named(label: Label, class_name: str) -> bool:
    if label.class_name != class_name or label.ignored or not label.individual:
        return False
    return not _PLACEHOLDER.fullmatch(label.individual)


def _learn(
    model: Model, class_name: str, photos: Sequence[Photo], named: Sequence[Sequence[Label]]
) -> Individuals | None:
    side_px = _SIDE * float(np.median([max(x.box_xywh[2:]) for labels in named for x in labels]))
    examples = _examples(model, photos, named, side_px)
    names = sorted(name for name, own in examples.items() if len(own) >= _LEAST_PHOTOS)
    if len(names) < 2:
        return None
    counts = [len(examples[name]) for name in names]
    looks = np.concatenate([examples[name] for name in names])
    owners = np.repeat(np.arange(len(names)), counts)
    # Runs of photos, as a video's neighbours are much alike.
    folds = np.concatenate([np.arange(count) * FOLDS // count for count in counts])
    answers, furthest = np.zeros_like(owners), _NOISE
    for fold in range(FOLDS):
        means, weights = _discriminant(looks[folds != fold], owners[folds != fold])
        for row in np.flatnonzero(folds == fold):
            answers[row] = plainly_nearest(looks[row, 0], means, weights)
            furthest = max(furthest, distance(looks[row, 0], means[owners[row]]))
    right = np.bincount(owners, answers == owners)
    claimed = np.bincount(answers[answers >= 0], minlength=len(names))
    kept = (right >= _LEAST_RECALL * np.array(counts)) & (right >= _LEAST_PRECISION * claimed)
    means, weights = _discriminant(looks, owners)
    squared = ((weights[:, None] - weights) * (means[:, None] - means)).sum(axis=2)
    kept &= np.sort(squared, axis=1)[:, 1] >= _LEAST_SEPARATION**2
    # A name that two objects of one photo share is a kind, and no individual's.
    shown = (Counter(label.individual for label in labels) for labels in named)
    shared = {name for own in shown for name, count in own.items() if count > 1}
    kept &= np.array([name not in shared for name in names])
    return Individuals(
        class_name, tuple(names), kept, side_px, means, weights, _FAMILIAR * furthest
    )


def _examples(
    model: Model, photos: Sequence[Photo], named: Sequence[Sequence[Label]], side_px: float
) -> dict[str, list[Floats]]:
    """By name, (variations, D) looks at the poses that the model finds, as it will in a video."""
    showing = defaultdict(list)
    for index, labels in enumerate(named):
        for name in {label.individual or "" for label in labels}:
            showing[name].append(index)
    wanted: dict[int, set[str | None]] = defaultdict(set)
    for name in showing if len(showing) <= _MAX_INDIVIDUALS else ():
        for row in np.linspace(0, len(showing[name]) - 1, _MOST_PHOTOS).round().astype(int):
            wanted[showing[name][row]].add(name)
    examples, rng = defaultdict(list), np.random.default_rng(model.options.seed)
    for index in sorted(wanted):
        labels, pixels = photos[index].labels, decode_image(photos[index].read())
        objects = model.detect(pixels).objects
        for found, row in zip(objects, match(labels, objects), strict=True):
            if row >= 0 and labels[row] in named[index] and labels[row].individual in wanted[index]:
                middle, side = grid_on(found, side_px)
                changes = rng.normal(size=(_VARIATIONS, 5)) * (np.arange(_VARIATIONS) > 0)[:, None]
                varied = [
                    np.exp(_GAIN * gain)
                    * looks_of(
                        pixels,
                        middle + _SHIFT * side * complex(x, y),
                        side * np.exp(complex(_SCALE * scale, _TURN_RAD * turn)),
                    )
                    for x, y, scale, turn, gain in changes
                ]
                examples[labels[row].individual or ""].append(np.array(varied, np.float32))
    return examples


def _discriminant(looks: Floats, owners: Ints) -> tuple[Floats, Floats]:
    """(K, D) means and weights, from (N, variations, D) looks with one covariance."""
    means = np.array([looks[owners == each].mean(axis=(0, 1)) for each in np.unique(owners)])
    residuals = (looks - means[owners, None]).reshape(-1, means.shape[1])
    offsets = np.linspace(-1, 1, CELLS) ** 2
    noise = np.repeat(_NOISE * np.exp(offsets + offsets[:, None]).ravel(), 3)
    covariance = residuals.T @ residuals / len(residuals) + np.diag(noise**2)
    return means, np.linalg.solve(covariance, means.T).T.astype(np.float32)
