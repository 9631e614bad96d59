"""Trains one class's search: its part maps against mined clutter, then its groups."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator

from partwise.arrays import Bools, Floats, Ints, Points, to_points, to_xy
from partwise.bases import Basis
from partwise.bases.sampling import describe
from partwise.data.dataset import Visibility
from partwise.geometry.grouping import (
    Parts,
    choose_groups,
    fit_group_classifier,
    nearest_triples,
    rate,
)
from partwise.geometry.groups import (
    Group,
    GroupClassifier,
    GroupModel,
    Hypotheses,
    arrangements,
    find_partners,
    group_features,
)
from partwise.geometry.shapes import spread_out
from partwise.options import TrainOptions
from partwise.recognisers.framework.tiles import Tile
from partwise.recognisers.parts.class_data import ClassData
from partwise.recognisers.parts.crops import Crops
from partwise.recognisers.parts.recipe import Recipe
from partwise.recognisers.parts.samples import Samples
from partwise.recognisers.parts.scenes import Scene, on_labels
from partwise.recognisers.parts.search import AGREEMENT, CoarseSearch, find_peaks
from partwise.recognisers.parts.stage import Stage
from partwise.recognisers.parts.stage_training import StageTrainer

_RANDOM_CLUTTER, _MINED_CLUTTER = 0.25, 0.25  # samples of each, as shares of the crops' samples
_PEAK_NOISE = 0.05  # of the object's size: how far a hypothesis usually lies from its part
_GROUP_EXAMPLES = 120  # of a group, and as many against it
_LEAST_VIEWS = 3  # in which a group's parts must be seen together
_WEAK_PART = 0.35  # of the median part's rating: a part under this joins no group


def train_search(
    data: ClassData,
    class_index: int,
    crops: Crops,
    scenes: Sequence[Scene],
    basis: Basis,
    recipe: Recipe,
    options: TrainOptions,
    rng: Generator,
) -> list[CoarseSearch]:
    """The search without each fold in turn, then with all."""
    searched = data.searched_landmarks()
    locations = data.locate(crops, searched, recipe.search, rng)
    samples = locations.described(basis, crops.images, data.folds[crops.examples])
    tiles = [(scene, tile) for scene in scenes for tile in scene.tiles_for(class_index)]
    count = len(samples.folds)

    trainer = StageTrainer(samples, basis.taps, recipe.search, options, rng)
    trainer.add(_clutter(data, samples, tiles, None, basis, count * _RANDOM_CLUTTER, rng))
    rough = trainer.fit(rough=True)
    trainer.add(_clutter(data, samples, tiles, rough, basis, count * _MINED_CLUTTER, rng))
    stages = trainer.fits()

    # Groups learn from the mistakes of stages that never saw the photo, as they will in use.
    object_px = recipe.search.object_px
    trials = [_try(data, searched, s, tile, stages[s.fold], object_px) for s, tile in tiles]
    groups = _train_groups(data, searched, crops, trials, recipe, options, rng)
    return [
        CoarseSearch(stage, object_px, searched, groups, views, options.search_share)
        for fold, stage in enumerate(stages)
        for views in [_views(data, fold, recipe.views)]
    ]


def _clutter(
    data: ClassData,
    like: Samples,
    tiles: Sequence[tuple[Scene, Tile]],
    stage: Stage | None,
    basis: Basis,
    count: float,
    rng: Generator,
) -> Samples:
    """Locations off the class's objects: where `stage` responds most or, without one, anywhere."""
    points, strengths = [], []
    for scene, tile in tiles:
        own = [a for a in scene.photo.labels if a.class_name == data.object_class.name]
        columns, rows = np.meshgrid(np.arange(0, tile.width, 8), np.arange(0, tile.height, 8))
        cells = (columns + 1j * rows).ravel()
        clear = ~on_labels(own, tile.to_photo(cells))
        if stage:
            heat = stage(tile.maps)[0][0, : len(rows), : rows.shape[1], :-1].max(axis=2).ravel()
            strengths.append(np.log(heat[clear].clip(1e-3)) * 4)
        else:
            strengths.append(np.zeros(clear.sum()))
        points.append(cells[clear])
    # Gumbel noise makes the top a weighted draw, so that no one patch takes all the samples.
    keys = [strength + rng.gumbel(size=len(strength)) for strength in strengths]
    least = np.sort(np.concatenate(keys))[::-1][: round(count)].min()
    described, folds = [], []
    for (scene, tile), cells, key in zip(tiles, points, keys, strict=True):
        chosen = to_xy(cells[key >= least])
        described.append(describe(tile.maps, basis.taps, np.zeros(len(chosen), int), chosen))
        folds += [scene.fold] * len(chosen)
    return like.clutter_like(np.concatenate(described), np.array(folds))


@dataclass(frozen=True, eq=False)
class _Trial:
    """The hypotheses in one tile, judged by its labels."""

    found: Hypotheses
    wrong: Bools  # (P,) neither near its part, nor on an object that isn't an example
    best: Floats  # (objects, M) the best right hypothesis of each visible part; NaN if not visible


def _try(
    data: ClassData, searched: Ints, scene: Scene, tile: Tile, stage: Stage, object_px: float
) -> _Trial:
    heat = stage(tile.maps)[0][0, :, :, : len(searched)].clip(0, 1)
    found, examples = find_peaks(heat, object_px / stage.stride), data.examples
    points = tile.to_photo(found.points * object_px)
    labels = [label for label in scene.photo.labels if label.class_name == data.object_class.name]
    here = [index for index, (_, label) in enumerate(data.sources) if label in labels]
    places = examples.centres[here, None] + examples.axes[here, None] * examples.shapes[here]
    near = abs(places[:, searched[found.parts]] - points) < AGREEMENT * abs(
        examples.axes[here, None]
    )
    scores = (near * found.scores)[:, None] * (found.parts == np.arange(len(searched))[:, None])
    best = np.where(
        examples.visibility[here][:, searched] == Visibility.VISIBLE,
        scores.max(axis=2, initial=0),
        np.nan,
    )
    in_range = abs(np.log(abs(examples.axes[here]) * tile.zoom / object_px)) < 0.45
    known = [data.sources[index][1] for index in here]
    unknown = on_labels([label for label in labels if label not in known], points)
    return _Trial(found, ~near.any(axis=0) & ~unknown, best[in_range])


def _train_groups(
    data: ClassData,
    searched: Ints,
    crops: Crops,
    trials: Sequence[_Trial],
    recipe: Recipe,
    options: TrainOptions,
    rng: Generator,
) -> GroupModel:
    # True arrangements: the labels as the crops show them, with the error of a peak.
    shapes = crops.landmarks[:, searched] / recipe.search.object_px
    shapes = shapes + to_points(rng.normal(0, _PEAK_NOISE, (*shapes.shape, 2)))
    apart = abs(shapes[:, :, None] - shapes[:, None])
    distances, reach = np.median(apart, axis=0), 1.15 * apart.max(axis=0)
    turns = data.shape.turns
    partners = [find_partners(trial.found, reach) for trial in trials]
    found, partner_table, wrong = _merged(trials, partners)

    ratings = _rate_parts(trials, found, wrong, options)
    strong = np.argsort(-ratings)[: max(4, int((ratings >= _WEAK_PART * np.median(ratings)).sum()))]
    if options.grouping == "neighbours":
        strong = np.arange(len(searched))
    seen = data.examples.visibility[:, searched[strong]] == Visibility.VISIBLE
    triples = nearest_triples(distances[np.ix_(strong, strong)], seen, _LEAST_VIEWS)
    triples = [tuple(strong[list(triple)].tolist()) for triple in triples]

    def fit(parts: Parts) -> tuple[GroupClassifier | None, float]:
        def drawn(rows: Points, count: int) -> Points:
            return rows[rng.permutation(len(rows))[:count]]

        rows = arrangements(found, partner_table, np.array([parts]))[1]
        clutter = drawn(found.points[rows[wrong[rows].any(axis=1)]], _GROUP_EXAMPLES * 3 // 4)
        # The rest are other groups of the same size.
        count = _GROUP_EXAMPLES - len(clutter)
        members = rng.random((count, len(searched))).argsort(axis=1)[:, : len(parts)]
        others = shapes[rng.integers(len(shapes), size=(count, 1)), members]
        others = others[(members != parts).any(axis=1)]
        true, false = drawn(shapes[:, parts], _GROUP_EXAMPLES), np.vstack([clutter, others])
        features = partial(group_features, kind=options.group_features, turns=turns)
        return fit_group_classifier(features(true), features(false), options)

    if options.grouping == "discriminant":
        groups = choose_groups(triples, ratings, distances, fit, recipe.groups)
    else:  # as many groups, taken blindly
        chosen = [triples[index] for index in rng.permutation(len(triples))[: recipe.groups]]
        groups = [Group(parts, rating, made) for parts in chosen for made, rating in [fit(parts)]]
    return GroupModel(tuple(groups), reach.astype(np.float32), options.group_features, turns)


def _merged(trials: Sequence[_Trial], partners: Sequence[Ints]) -> tuple[Hypotheses, Ints, Bools]:
    """All tiles' hypotheses as one list, in which partners still come from one tile."""
    starts = np.cumsum([0, *(len(trial.wrong) for trial in trials)])
    table = [
        np.where(own < 0, own, own + start) for own, start in zip(partners, starts, strict=False)
    ]
    wrong = np.concatenate([trial.wrong for trial in trials])
    return Hypotheses.join([trial.found for trial in trials]), np.concatenate(table), wrong


def _rate_parts(
    trials: Sequence[_Trial], found: Hypotheses, wrong: Bools, options: TrainOptions
) -> Floats:
    """Each part's scores where it is, against as many of its strongest false alarms."""
    ratings = []
    for part, true in enumerate(np.vstack([trial.best for trial in trials]).T):
        true = true[~np.isnan(true)]
        false = np.append(np.sort(found.scores[wrong & (found.parts == part)])[::-1], 0)
        ratings.append(rate(true, false[: 2 * len(true)], options))
    return np.array(ratings)


def _views(data: ClassData, without: int, count: int) -> Points:
    """The mean shape and the most different training shapes outside a fold."""
    shapes = data.examples.shapes[(data.folds != without) | (data.folds == without).all()]
    shapes = np.vstack([shapes.mean(axis=0), shapes[:200]])
    if data.shape.quarter_turns:
        quarter = np.broadcast_to([[0.0, -1.0], [1.0, 0.0]], (len(shapes), 2, 2))
        shapes = np.vstack([shapes, data.shape.warp(shapes, quarter)])
    apart = abs(shapes[:, None] - shapes).mean(axis=2)
    return shapes[spread_out(apart, count, least=0.03)].astype(np.complex64)
