"""Chooses and trains one class's groups, against the arrangements of false part hypotheses."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator

from partwise.arrays import Floats, Ints, Points, to_points
from partwise.data.dataset import Photo, Visibility
from partwise.evaluation.metrics import FALSE, IGNORED
from partwise.geometry.grouping import (
    Parts,
    choose_groups,
    fit_group_classifier,
    nearest_triples,
    rate,
)
from partwise.geometry.groups import (
    Association,
    Group,
    GroupClassifier,
    GroupModel,
    Hypotheses,
    arrangements,
    group_features,
)
from partwise.options import TrainOptions
from partwise.recognisers.framework.tiles import Tile
from partwise.recognisers.parts.class_data import ClassData
from partwise.recognisers.parts.crops import Crops
from partwise.recognisers.parts.recipe import Recipe, StageRecipe
from partwise.recognisers.parts.scenes import Scene

_RIGHT = 0.2  # of the object's size: a hypothesis this near to its part is right
_PEAK_NOISE = 0.05  # of the object's size: how far a hypothesis usually lies from its part
_REACH_MARGIN = 1.15  # over the greatest distance that two parts have in the crops
_GROUP_EXAMPLES = 120  # of a group, and as many against it
_LEAST_VIEWS = 3  # in which a group's parts must be seen together
_WEAK_PART = 0.35  # of the median part's rating: a part under this joins no group


def judge_hypotheses(
    data: ClassData, photo: Photo, landmarks: Ints, points: Points, recipe: StageRecipe
) -> Ints:
    """For (P,) hypotheses in a photo, the example whose landmark each is, or FALSE or IGNORED."""
    labels = data.labels_in(photo)
    here = np.array([data.example_of[a] for a in labels if a in data.example_of], int)
    others = [label for label in labels if label not in data.example_of]
    verdicts = np.where(data.on_objects(others, points, 1, recipe), IGNORED, FALSE)
    if len(here):
        errors = abs(data.landmarks[here][:, landmarks] - points) / abs(
            data.examples.axes[here, None]
        )
        verdicts = np.where(errors.min(axis=0) < _RIGHT, here[errors.argmin(axis=0)], verdicts)
    return verdicts


@dataclass(frozen=True, eq=False)
class _Judged:
    """The hypotheses of many tiles, judged by their labels."""

    found: Hypotheses  # (P)
    partners: Ints  # (P, M, n), each from its own tile
    verdicts: Ints  # (P,) an example, FALSE or IGNORED
    true_scores: Floats  # (objects, M) the best right hypothesis of each part; NaN if not visible


class GroupTrainer:
    """True arrangements are the labels as the crops show them, with the error of a peak."""

    def __init__(
        self,
        data: ClassData,
        searched: Ints,
        crops: Crops,
        recipe: Recipe,
        options: TrainOptions,
        rng: Generator,
    ) -> None:
        self._data, self._searched, self._recipe = data, searched, recipe
        self._options, self._rng = options, rng
        shapes = crops.landmarks[:, searched] / recipe.search.object_px
        self._shapes = shapes + to_points(rng.normal(0, _PEAK_NOISE, (*shapes.shape, 2)))
        apart = abs(self._shapes[:, :, None] - self._shapes[:, None])
        self._distances = np.median(apart, axis=0)
        self._reach = (_REACH_MARGIN * apart.max(axis=0)).astype(np.float32)
        self._any_angle = data.shape.aligned and data.shape.any_angle

    def unclassified(self) -> GroupModel:
        """Some triples of neighbouring parts, which accept every arrangement."""
        triples = self._some(self._triples(np.arange(len(self._searched))))
        return self._model([Group(parts, 0.0, None) for parts in triples])

    def fit(self, searches: Iterable[tuple[Scene, Tile, Hypotheses]]) -> GroupModel:
        """The groups, given the hypotheses that a search found in held-out tiles."""
        judged = self._judged(searches)
        fit = partial(self._fit_classifier, judged)
        if self._options.grouping == "neighbours":
            triples = self._some(self._triples(np.arange(len(self._searched))))
            return self._model(
                [Group(p, rating, made) for p in triples for made, rating in [fit(p)]]
            )
        ratings = self._rate_parts(judged)
        count = max(4, int((ratings >= _WEAK_PART * np.median(ratings)).sum()))
        triples = self._triples(np.argsort(-ratings)[:count])
        return self._model(
            choose_groups(triples, ratings, self._distances, fit, self._recipe.groups)
        )

    def _model(self, groups: list[Group]) -> GroupModel:
        return GroupModel(tuple(groups), self._reach, self._options.group_features, self._any_angle)

    def _some(self, triples: list[Parts]) -> list[Parts]:
        return [triples[i] for i in self._rng.permutation(len(triples))[: self._recipe.groups]]

    def _triples(self, parts: Ints) -> list[Parts]:
        seen = self._data.examples.visibility[:, self._searched[parts]] == Visibility.VISIBLE
        triples = nearest_triples(self._distances[np.ix_(parts, parts)], seen, _LEAST_VIEWS)
        return [tuple(parts[list(triple)].tolist()) for triple in triples]

    def _judged(self, searches: Iterable[tuple[Scene, Tile, Hypotheses]]) -> _Judged:
        data, recipe = self._data, self._recipe.search
        batches, partners, verdicts, true_scores, first = [], [], [], [], 0
        for scene, tile, found in searches:
            points = tile.to_photo(found.points * recipe.object_px)
            own = judge_hypotheses(data, scene.photo, self._searched[found.parts], points, recipe)
            table = Association().find_partners(found, self._reach)
            batches.append(found)
            partners.append(np.where(table < 0, table, table + first))
            verdicts.append(own)
            first += len(own)
            for example in np.unique(own[own >= 0]):
                size = abs(data.examples.axes[example]) * tile.zoom / recipe.object_px
                if abs(np.log(size)) < recipe.scale:
                    best, rows = np.zeros(len(self._searched)), own == example
                    np.maximum.at(best, found.parts[rows], found.scores[rows])
                    visible = (
                        data.examples.visibility[example, self._searched] == Visibility.VISIBLE
                    )
                    true_scores.append(np.where(visible, best, np.nan))
        scores = np.reshape(true_scores, (-1, len(self._searched)))
        return _Judged(
            Hypotheses.join(batches), np.concatenate(partners), np.concatenate(verdicts), scores
        )

    def _rate_parts(self, judged: _Judged) -> Floats:
        """Each part's scores where it is, against as many of its strongest false alarms."""
        ratings, found = [], judged.found
        for part, true in enumerate(judged.true_scores.T):
            true = true[~np.isnan(true)]
            false = np.sort(found.scores[(judged.verdicts == FALSE) & (found.parts == part)])[::-1]
            ratings.append(rate(true, np.append(false, 0)[: 2 * len(true)], self._options))
        return np.array(ratings)

    def _fit_classifier(
        self, judged: _Judged, parts: Parts
    ) -> tuple[GroupClassifier | None, float]:
        """Against clutter groups, groups that mix two objects, and other groups of like size."""
        rng, shapes = self._rng, self._shapes
        rows = arrangements(judged.found, judged.partners, np.array([parts]))[1]
        verdicts = judged.verdicts[rows]
        wrong = (verdicts[:, :1] == FALSE) | (verdicts != verdicts[:, :1])
        rows = rows[wrong.any(axis=1) & (verdicts != IGNORED).all(axis=1)]
        clutter = judged.found.points[rng.permutation(rows)[: _GROUP_EXAMPLES * 3 // 4]]
        count = _GROUP_EXAMPLES - len(clutter)
        members = rng.random((count, shapes.shape[1])).argsort(axis=1)[:, : len(parts)]
        others = shapes[rng.integers(len(shapes), size=(count, 1)), members]
        false = np.vstack([clutter, others[(members != parts).any(axis=1)]])
        true = rng.permutation(shapes[:, parts])[:_GROUP_EXAMPLES]
        features = partial(
            group_features, features=self._options.group_features, any_angle=self._any_angle
        )
        return fit_group_classifier(features(true), features(false), self._options)
