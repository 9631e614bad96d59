"""The one path from a dataset to a calibrated model, for every kind of recogniser."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from itertools import compress
from typing import Any

import numpy as np

from partwise.data.dataset import Dataset, ObjectClass, Photo
from partwise.data.importing.formats.class_folders import label_by_folders
from partwise.errors import TooFewExamplesError
from partwise.evaluation.calibration import Calibration
from partwise.evaluation.folds import FOLDS
from partwise.evaluation.pairing import in_model_terms
from partwise.geometry.pose import Camera
from partwise.model import Model
from partwise.naming import with_individuals
from partwise.options import TrainOptions
from partwise.recognisers.base import Progress, Trained
from partwise.recognisers.framework.variations import with_variations
from partwise.recognisers.parts.corners import has_turned_boxes, with_corners
from partwise.report import QualityReport, assess
from partwise.zeroing import check_declared, with_zeros

MIN_PHOTOS = FOLDS  # of a class, for each fold to hold one out. Kind `parts` can do with one
_COST_OF_TURNS = 0.03  # in held-out AP: turned boxes are given up only if they cost more than this

_Fit = tuple[Trained, Calibration, QualityReport]


def train(
    dataset: Dataset,
    *,
    progress: Progress | None = None,
    previous: Model | None = None,
    **options: Any,
) -> Model:
    """Train a model on a dataset's labelled photos, except those of its test split.

    `options` are the fields of `TrainOptions`. `progress` is called with the stage's name and the
    share of the work that is done. Poses keep the zero of a `previous` model. A part that is never
    labelled is left out of the model, with a warning in its report. Raises `OptionError`,
    `TooFewExamplesError`, or `BackboneError` if pretrained weights can't be had.
    """
    if not isinstance(dataset, Dataset):
        raise TypeError("train takes a Dataset, as in train(partwise.load_dataset(path)).")
    chosen = TrainOptions.from_keywords(**options)
    if chosen.kind == "categoriser":
        dataset = label_by_folders(dataset)
    check_trainable(dataset, chosen)
    progress = progress or (lambda stage, share: None)
    pairs = {cls.name: (cls, _as_learned(cls, dataset, chosen)) for cls in dataset.classes}
    photos = tuple(in_model_terms(photo, pairs) for photo in dataset.training_photos)
    shown = _photos_showing(dataset)
    classes = tuple(learned for name, (_, learned) in pairs.items() if name in shown)
    check_declared(classes, chosen)
    scarce = [cls.name for cls in classes if shown[cls.name] < MIN_PHOTOS]
    trained, calibration, report = _fit_with_turned_boxes(photos, classes, scarce, chosen, progress)
    classes = trained.classes
    warnings = [_scarce_warning(name) for name in scarce]
    warnings += [_left_out_warning(*pairs[cls.name]) for cls in classes if cls.left_out]
    [(photo_size, _)] = Counter((photo.width, photo.height) for photo in photos).most_common(1)
    model = Model(
        classes,
        chosen,
        trained.recogniser,
        calibration,
        replace(report, warnings=(*warnings, *report.warnings)),
        Camera(dataset.camera_matrix, *photo_size) if dataset.camera_matrix else None,
        trained.group_calibration,
        trained.hypothesis_calibration,
        training_sha256=tuple(sorted({photo.sha256() for photo in photos})),
        most_per_photo=tuple(max(photo.count(cls.name) for photo in photos) for cls in classes),
    )
    return with_individuals(with_zeros(model, previous), photos)


def _fit(
    photos: Sequence[Photo],
    classes: tuple[ObjectClass, ...],
    scarce: Sequence[str],
    options: TrainOptions,
    progress: Progress,
) -> _Fit:
    # Imported only now, since each kind's training needs its own heavy libraries.
    training = import_module(f"partwise.recognisers.{options.kind}.training")
    varied = with_variations(photos, scarce, np.random.default_rng(options.seed))
    trained = training.train(varied, classes, options, progress)
    trained = replace(trained, classes=trained.classes or classes)
    progress("calibrating", 0.99)
    if scarce and (split := trained.split):  # variations are no test
        distinct = split.distinct[[not varied[index].made_up for index in split.distinct]]
        untested = tuple(dict.fromkeys([*split.untested, *scarce]))
        trained = replace(trained, split=replace(split, distinct=distinct, untested=untested))
    return trained, *assess(trained, trained.classes, photos)


def _fit_with_turned_boxes(
    photos: Sequence[Photo],
    classes: tuple[ObjectClass, ...],
    scarce: Sequence[str],
    options: TrainOptions,
    progress: Progress,
) -> _Fit:
    """Learn turned boxes by their corners, unless upright ones find more held-out objects."""

    def fit(turned: set[str], progress: Progress) -> _Fit:
        own_photos, own_classes = photos, list(classes)
        for index, cls in enumerate(classes):
            if cls.name in turned:
                own_classes[index], own_photos = with_corners(cls, own_photos, options)
        trained, calibration, report = _fit(
            own_photos, tuple(own_classes), scarce, options, progress
        )
        pairs = zip(classes, trained.classes, strict=True)
        public = tuple(given if given.name in turned else learned for given, learned in pairs)
        return replace(trained, classes=public), calibration, report

    def scores(fit: _Fit) -> dict[str, float]:
        return {result.name: result.box_ap50 for result in fit[2].held_out.classes}

    turned = {c.name for c in classes if options.kind == "parts" and has_turned_boxes(c, photos)}
    first = fit(turned, progress)
    before = scores(first)
    if not (weak := {name for name in turned if before.get(name, 1) < 1 - _COST_OF_TURNS}):
        return first

    def waiting(stage: str, share: float) -> None:
        progress(f"trying upright boxes: {stage}", 0.99)

    second = fit(turned - weak, waiting)
    after = scores(second)
    if not (upright := {name for name in weak if after[name] > before[name] + _COST_OF_TURNS}):
        return first
    trained, calibration, report = second if upright == weak else fit(turned - upright, waiting)
    warnings = (
        f"Class '{name}' gets no turned box: upright ones found more of its held-out objects "
        f"(AP {after[name]:.2f} against {before[name]:.2f}). For an angle, label two of its parts."
        for name in sorted(upright)
    )
    return trained, calibration, replace(report, warnings=(*warnings, *report.warnings))


def check_trainable(dataset: Dataset, options: TrainOptions) -> None:
    """Raise `TooFewExamplesError` with every problem at once. Reads no pixels."""
    shown = _photos_showing(dataset)
    least = 1 if options.kind == "parts" else MIN_PHOTOS
    problems = [
        f"Class '{name}' is labelled in {count} of the photos; label at least {least}."
        for name, count in shown.items()
        if count < least
    ]
    if not shown:
        problems.append(
            f"None of the dataset's {len(dataset.photos)} photos has an object to train on (a test "
            f"split doesn't count); label at least {least}, and about 20 for a good model."
        )
    elif options.kind == "categoriser" and len(shown) < 2:
        problems.append("A categoriser needs photos of at least 2 classes, and there is 1.")
    elif options.kind == "categoriser" and not problems:
        alone = _photos_showing(dataset, alone=True)
        if few := [f"'{name}' has {alone[name]}" for name in shown if alone[name] < MIN_PHOTOS]:
            problems.append(
                f"A categoriser needs {MIN_PHOTOS} photos of each class that show no other class; "
                f"{', '.join(few)}. Add such photos, or train another kind, which finds objects."
            )
    if problems:
        raise TooFewExamplesError(" ".join(problems))


def _photos_showing(dataset: Dataset, *, alone: bool = False) -> Counter[str]:
    """How many training photos show each class or, if `alone`, that class and no other."""
    shown = (photo.shown_classes for photo in dataset.training_photos)
    return Counter(name for names in shown if len(names) == 1 or not alone for name in names)


def _as_learned(cls: ObjectClass, dataset: Dataset, options: TrainOptions) -> ObjectClass:
    """The class with only the parts that the model will place."""
    if options.kind != "parts":
        return cls.with_parts(())
    labelled = np.zeros(len(cls.parts), bool)
    for photo in dataset.training_photos:
        for label in photo.labels:
            if label.class_name == cls.name and not label.ignored:
                labelled |= label.visibility[: len(cls.parts)] > 0
    learned = cls.with_parts(tuple(compress(cls.parts, labelled)))
    return replace(learned, left_out=tuple(np.flatnonzero(~labelled).tolist()))


def _scarce_warning(name: str) -> str:
    return (
        f"Nothing was held out for class '{name}', and its threshold comes from made-up variations "
        "of its photos. That may do for a rigid part in steady light; otherwise label about 20."
    )


def _left_out_warning(labelled: ObjectClass, learned: ObjectClass) -> str:
    names = ", ".join(repr(labelled.parts[index]) for index in learned.left_out)
    return (
        f"Class '{learned.name}' has parts that no training photo labels, so the model leaves them "
        f"out: {names}. Label them, or remove them from the class."
    )
