"""The one path from a dataset to a calibrated model, for every kind of recogniser."""

from collections import Counter
from dataclasses import replace
from importlib import import_module
from typing import Any

from partwise.data.dataset import Dataset, ObjectClass
from partwise.errors import TooFewExamplesError
from partwise.evaluation.folds import FOLDS
from partwise.geometry.pose import Camera
from partwise.model import Model
from partwise.options import TrainOptions
from partwise.recognisers.base import Progress
from partwise.report import assess

MIN_PHOTOS = FOLDS  # of a class: each fold holds one out


def train(dataset: Dataset, *, progress: Progress | None = None, **options: Any) -> Model:
    """Train on the labelled photos outside the test split. See `TrainOptions` for the options.

    `progress` is told the stage's name and the share of the work that is done.
    """
    if not isinstance(dataset, Dataset):
        raise TypeError("train takes a Dataset, as in train(partwise.load_dataset(path)).")
    chosen = TrainOptions.from_keywords(**options)
    check_trainable(dataset, chosen)
    progress = progress or (lambda stage, share: None)
    photos, classes = dataset.training_photos, _labelled_classes(dataset, chosen)
    # Imported only now, since each kind's training needs its own heavy libraries.
    training = import_module(f"partwise.recognisers.{chosen.kind}.training")
    trained = training.train(photos, classes, chosen, progress)
    progress("calibrating", 0.99)
    calibration, report = assess(trained, classes, len(photos))
    [(photo_size, _)] = Counter((photo.width, photo.height) for photo in photos).most_common(1)
    camera = Camera(dataset.camera_matrix, *photo_size) if dataset.camera_matrix else None
    evidence = trained.group_calibration, trained.hypothesis_calibration
    return Model(classes, chosen, trained.recogniser, calibration, report, camera, *evidence)


def check_trainable(dataset: Dataset, options: TrainOptions) -> None:
    """Raise `TooFewExamplesError` with every problem at once. Reads no pixels."""
    shown = _photos_showing(dataset)
    problems = [
        f"Class '{name}' is labelled in {count} of the photos; label at least {MIN_PHOTOS}."
        for name, count in shown.items()
        if count < MIN_PHOTOS
    ]
    if not shown:
        problems.append(
            f"None of the dataset's {len(dataset.photos)} photos has an object to train on (a test "
            f"split doesn't count); label at least {MIN_PHOTOS}, and about 20 for a good model."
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
    for kind in _labelled_classes(dataset, options):
        problems += [
            f"Part '{part}' of class '{kind.name}' is labelled in none of the photos; label it, or "
            "remove it from the class."
            for part, used in zip(kind.parts, _parts_used(dataset, kind), strict=True)
            if not used
        ]
    if problems:
        raise TooFewExamplesError(" ".join(problems))


def _photos_showing(dataset: Dataset, *, alone: bool = False) -> Counter[str]:
    """How many training photos show each class or, if `alone`, that class and no other."""
    shown = (photo.shown_classes for photo in dataset.training_photos)
    return Counter(name for names in shown if len(names) == 1 or not alone for name in names)


def _parts_used(dataset: Dataset, kind: ObjectClass) -> list[bool]:
    labels = [
        label
        for photo in dataset.training_photos
        for label in photo.labels
        if label.class_name == kind.name and not label.ignored
    ]
    return [any(label.visibility[part] for label in labels) for part in range(len(kind.parts))]


def _labelled_classes(dataset: Dataset, options: TrainOptions) -> tuple[ObjectClass, ...]:
    """The classes that have examples, less the parts that the model will not place."""
    shown = _photos_showing(dataset)
    return tuple(
        kind
        if options.kind == "parts" and any(_parts_used(dataset, kind))
        else replace(kind, parts=(), parts_xyz_mm=None)
        for kind in dataset.classes
        if kind.name in shown
    )
