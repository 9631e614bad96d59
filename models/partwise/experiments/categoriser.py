"""The categoriser's methods on each kind of features, beside plain nearest neighbours."""

import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
from matplotlib.figure import Figure

from partwise.classifiers.metric_scorers import ExemplarScorer
from partwise.data import load_dataset
from partwise.data.dataset import Dataset, Photo
from partwise.errors import OptionError
from partwise.experiments.table import Cell, Table
from partwise.model import Model
from partwise.options import Method
from partwise.recognisers.categoriser.recogniser import Categoriser
from partwise.recognisers.categoriser.training import describe, whole_photo_examples
from partwise.training import train

_FEATURES: dict[str, dict[str, Any]] = {
    "backbone": {"basis": "backbone"},
    "backbone, subcategories": {"basis": "backbone", "subcategories": True},
    "gradients": {"basis": "gradients"},
    "gradients, subcategories": {"basis": "gradients", "subcategories": True},
}


def run(figure: Figure, *, data: Path | None, seed: int, quick: bool) -> Table:
    if data is None:
        raise OptionError("This experiment needs data: a folder or zip with one folder a class.")
    dataset, test = _split(load_dataset(data, folders_as_classes=True))
    features = {"gradients": _FEATURES["gradients"]} if quick else _FEATURES
    methods = ("svm", "exemplar") if quick else get_args(Method)
    rows: list[tuple[Cell, ...]] = []
    for name, options in features.items():
        for method in methods:
            start = time.perf_counter()
            model = train(dataset, kind="categoriser", method=method, seed=seed, **options)
            trained = time.perf_counter()
            named = [model.classify(photo.read()).classes[0].class_name for photo in test]
            each_ms = 1e3 * (time.perf_counter() - trained) / len(test)
            rows.append(
                (name, method, _accuracy(named, test), f"{trained - start:.1f}", f"{each_ms:.1f}")
            )
            if method == "exemplar":
                plain = _accuracy(_nearest(model, test), test)
        rows.append((name, "plain neighbours", plain, "", ""))

    axes, names = figure.subplots(), [*methods, "plain neighbours"]
    accuracy = np.reshape([row[2] for row in rows], (len(features), len(names)))
    for index, method in enumerate(names):
        places = np.arange(len(features)) + (index - (len(names) - 1) / 2) / (len(names) + 1)
        axes.bar(places, accuracy[:, index], width=1 / (len(names) + 1), label=method)
    axes.set(
        xticks=range(len(features)), xticklabels=list(features), ylabel="accuracy", ylim=(0, 1)
    )
    figure.legend(loc="outside right upper")
    return Table(
        "The categoriser's methods",
        ("features", "method", "accuracy", "training, s", "a photo, ms"),
        tuple(rows),
        f"The first half of each class's photos train ({len(dataset.photos)}), and the rest test "
        f"({len(test)}). Plain neighbours take the class of the nearest training photo, by the "
        "exemplar methods' own elementary distances with equal weights.",
    )


def _split(dataset: Dataset) -> tuple[Dataset, list[Photo]]:
    by_class = defaultdict(list)
    for photo in whole_photo_examples(dataset.photos):
        by_class[photo.labels[0].class_name].append(replace(photo, split="train"))
    training = [photo for own in by_class.values() for photo in own[: (len(own) + 1) // 2]]
    test = [photo for own in by_class.values() for photo in own[(len(own) + 1) // 2 :]]
    return replace(dataset, photos=tuple(training)), test


def _accuracy(named: list[str], photos: list[Photo]) -> float:
    pairs = zip(named, photos, strict=True)
    return float(np.mean([name == photo.labels[0].class_name for name, photo in pairs]))


def _nearest(model: Model, test: list[Photo]) -> list[str]:
    """What an exemplar model would answer without what it learned."""
    fitted = model.recogniser
    assert isinstance(fitted, Categoriser) and isinstance(fitted.scorer, ExemplarScorer)
    plain = replace(fitted.scorer, weights=np.ones_like(fitted.scorer.weights))
    rows = (describe([photo], fitted.cells, fitted.descriptor) for photo in test)
    return [fitted.class_names[plain.labels[plain.distances(row).argmin()]] for row in rows]
