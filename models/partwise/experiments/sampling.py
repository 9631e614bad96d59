"""Sampled search: recall against time, as a smaller share of the windows is scored."""

import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from partwise.experiments.demo_trials import RankedObjects, demo_model, unseen_scenes
from partwise.experiments.table import Cell, Table
from partwise.model import Model
from partwise.recognisers.parts.recogniser import PartsRecogniser

_SHARES = (1.0, 0.5, 0.25, 0.1, 0.05, 0.02)
_SCENES = 20


def run(figure: Figure, *, data: Path | None, seed: int, quick: bool) -> Table:
    model = demo_model(seed, quick=quick)
    models: dict[str, Model] = {model.options.part_classifier: model}
    return measure(models, figure, seed=seed, scenes=2 if quick else _SCENES)


def measure(
    models: Mapping[str, Model], figure: Figure, *, seed: int, scenes: int = _SCENES
) -> Table:
    """Try each named model of the demo's classes at every share."""
    photos = unseen_scenes(scenes, seed, objects=4)
    rows: list[tuple[Cell, ...]] = []
    panels = figure.subplots(1, len(models), sharey=True, squeeze=False)[0]
    for axes, (name, model) in zip(panels, models.items(), strict=True):
        curve = []
        for share in _SHARES:
            sampled, results, times_ms = with_share(model, share), [], []
            sampled.detect(photos[0].read())  # compiles the graphs
            for photo in photos:
                start = time.perf_counter()
                results.append(sampled.detect(photo.read()))
                times_ms.append(1e3 * (time.perf_counter() - start))
            recall, false = RankedObjects.of(photos, results).at(model.threshold)
            curve.append((float(np.median(times_ms)), recall))
            rows.append((name, f"{share:g}", recall, false, f"{curve[-1][0]:.1f}"))
            axes.annotate(f"{share:g}", curve[-1], (4, -12), textcoords="offset points")
        axes.plot(*zip(*curve, strict=True), marker="o")
        axes.set(title=f"{name}, by search_share", xlabel="ms a photo", xlim=0, ylim=(-0.06, 1.03))
    panels[0].set_ylabel("recall")
    return Table(
        "Sampled search",
        ("part classifier", "share", "recall", "false a scene", "a photo, ms"),
        tuple(rows),
        f"{scenes} new demo scenes of 4 objects. A model is trained once, on all windows, and "
        "keeps its threshold at every share. Times are medians, from a JPEG's bytes to objects.",
    )


def with_share(model: Model, share: float) -> Model:
    """The same parts model, scoring only `share` of the windows."""
    parts = model.recogniser
    assert isinstance(parts, PartsRecogniser)
    detectors = tuple(replace(f, search=replace(f.search, share=share)) for f in parts.detectors)
    options = replace(model.options, search_share=share)
    return replace(model, options=options, recogniser=replace(parts, detectors=detectors))
