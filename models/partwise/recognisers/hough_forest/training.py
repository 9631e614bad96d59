"""Grows the forest in rounds, each on more of the patches that the rounds before got wrong.

Every tree leaves one fold out. So the trees without a fold give its held-out detections, and all
trees together are the model.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator

from partwise.arrays import Floats, Ints
from partwise.classifiers.scorers import ForestScorer
from partwise.data.dataset import ObjectClass, Photo
from partwise.evaluation.folds import FOLDS
from partwise.options import TrainOptions
from partwise.recognisers.base import Progress, Trained
from partwise.recognisers.hough_forest import loops
from partwise.recognisers.hough_forest.patches import (
    CLUTTER,
    Patches,
    filtered_patches,
    typical_counts,
)
from partwise.recognisers.hough_forest.recogniser import HoughForest
from partwise.recognisers.scanning.candidates import BoxDecoder
from partwise.recognisers.scanning.scanner import WindowSearch
from partwise.recognisers.scanning.training_data import SHARE_OF_WORK, prepare
from partwise.threads import core_count

_ROUNDS = 4
_TREES = {"fast": 2, "accurate": 4}  # a round and a fold
_DRAWN = 25_000  # patches of objects for one tree, and as many of clutter
_EASY_CHANCE = 0.03  # of clutter that no tree mistakes, where that which all do has 1
_VOTES = 8  # kept in a leaf
_DECODER = BoxDecoder(min_peak_score=0.1, voting_margin=0.07)


@dataclass(frozen=True, eq=False)
class _Tree:
    scorer: ForestScorer  # of this tree alone
    voters: Ints  # (L, V) of the patches


def train(
    photos: Sequence[Photo],
    classes: Sequence[ObjectClass],
    options: TrainOptions,
    progress: Progress,
) -> Trained:
    rng = np.random.default_rng(options.seed)
    data = prepare(photos, classes, options, progress, rng)
    filters, patches = filtered_patches(data, rng)
    voters, a_round = typical_counts(data), _TREES[options.preset]
    grown: list[list[_Tree]] = [[] for _ in range(FOLDS)]
    mistaken = np.zeros((FOLDS, len(patches.labels)))  # as objects, summed over the rounds
    with ThreadPoolExecutor(core_count()) as pool:
        for done, (rounds, fold) in enumerate(np.ndindex(_ROUNDS, FOLDS)):
            progress("growing trees", SHARE_OF_WORK + 0.45 * done / (FOLDS * _ROUNDS))
            seen, clutter = patches.folds != fold, patches.labels == CLUTTER
            if rounds:
                latest = ForestScorer.join([tree.scorer for tree in grown[fold][-a_round:]])
                mistaken[fold, seen & clutter] += latest(patches.values[seen & clutter])[:, 0]
            chances = seen * np.where(clutter, _EASY_CHANCE + mistaken[fold] / max(rounds, 1), 1)
            grown[fold] += pool.map(partial(_grow, patches, chances, fold), rng.spawn(a_round))
    every = [tree for trees in grown for tree in trees]
    final, *without = (
        _forest(data.search, filters, trees, patches, voters) for trees in [every, *grown]
    )
    return data.validate(final, without, trees=len(every), leaves=len(final.votes))


def _grow(patches: Patches, chances: Floats, fold: int, rng: Generator) -> _Tree:
    # Exponential clocks draw without replacement, each patch in proportion to its chance.
    clocks, drawn = chances / rng.exponential(size=len(chances)), []
    for is_member in (patches.labels != CLUTTER, patches.labels == CLUTTER):
        members = np.flatnonzero(is_member & (chances > 0))
        drawn.append(members[np.argsort(-clocks[members])[:_DRAWN]])
    rows = np.concatenate(drawn)
    labels, offsets = patches.labels[rows], patches.votes[rows, :2].copy()
    count = patches.values.shape[1] // FOLDS
    values = patches.values[rows, fold * count : (fold + 1) * count]
    features, thresholds, children, order, ranges = loops.grow_tree(values, labels, offsets, rng)

    rows, is_object = rows[order], labels[order] != CLUTTER
    before = np.concatenate([[0], np.cumsum(is_object)])[ranges]
    objects, sizes = np.diff(before)[:, 0], np.diff(ranges)[:, 0]
    # As if as many patches of objects as of clutter had been drawn.
    shares = objects / (objects + (sizes - objects) * len(drawn[0]) / len(drawn[1]))
    evenly = (np.arange(_VOTES) + rng.random((len(objects), 1))) / _VOTES
    picks = before[:, :1] + (evenly * objects[:, None]).astype(int)
    root = np.array([0 if len(features) else -1])
    splits = features + fold * count, thresholds, children
    scorer = ForestScorer(patches.values.shape[1], root, *splits, shares[:, None])
    return _Tree(scorer, rows[is_object].take(picks, mode="clip"))


def _forest(
    search: WindowSearch, filters: Floats, trees: Sequence[_Tree], patches: Patches, voters: Floats
) -> HoughForest:
    kept = np.concatenate([tree.voters for tree in trees])
    votes = patches.votes[kept].astype(np.float16)
    classes = (patches.labels[kept] - 1).astype(np.uint8)
    scorer = ForestScorer.join([tree.scorer for tree in trees])
    return HoughForest(search, _DECODER, filters, scorer, votes, classes, voters)
