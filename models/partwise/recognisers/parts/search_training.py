"""Trains one class's search: its part maps against mined clutter, then its groups."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from partwise.arrays import Points, to_xy
from partwise.bases import Basis
from partwise.bases.sampling import describe
from partwise.geometry.mirroring import mirror_image
from partwise.geometry.shapes import spread_out
from partwise.options import TrainOptions
from partwise.recognisers.parts.class_data import ClassData
from partwise.recognisers.parts.crops import Crops
from partwise.recognisers.parts.group_training import GroupTrainer
from partwise.recognisers.parts.recipe import Recipe
from partwise.recognisers.parts.samples import Samples
from partwise.recognisers.parts.scenes import Scene
from partwise.recognisers.parts.search import CoarseSearch
from partwise.recognisers.parts.stage import Stage
from partwise.recognisers.parts.stage_training import StageTrainer

_RANDOM_CLUTTER, _MINED_CLUTTER = 0.25, 0.25  # samples of each, as shares of the crops' samples
_MINING_POWER = 4  # a location is drawn with odds of its score to this power
_LEAST_VIEW_DISTANCE = 0.03  # of the object's size, on average over its landmarks


class SearchTrainer:
    """Learns the crops and random clutter at once. `fits` then mines clutter, and learns groups."""

    def __init__(
        self,
        data: ClassData,
        class_index: int,
        crops: Crops,
        scenes: Sequence[Scene],
        basis: Basis,
        recipe: Recipe,
        options: TrainOptions,
        rng: Generator,
    ) -> None:
        self._data, self._class_index, self._basis = data, class_index, basis
        self._recipe, self._options, self._rng = recipe, options, rng
        self._searched = data.searched_landmarks()
        locations = data.locate(crops, self._searched, recipe.search, rng)
        samples = locations.described(basis, crops.images, data.folds[crops.examples])
        self._template, self._count = samples[[0]], len(samples.folds)
        self._groups = GroupTrainer(data, self._searched, crops, recipe, options, rng)
        self._trainer = StageTrainer(samples, basis.taps, recipe.search, options, rng)
        self._trainer.add(self._clutter(scenes, None, _RANDOM_CLUTTER))

    def rough(self, without: Collection[int] = ()) -> CoarseSearch:
        """A quick search, whose groups accept every arrangement."""
        stage, object_px = (
            self._trainer.fit(without=without, rough=True),
            self._recipe.search.object_px,
        )
        groups, views = self._groups.unclassified(), self._views(without)
        return CoarseSearch(stage, object_px, self._searched, groups, views)

    def fits(self, scenes: Sequence[Scene]) -> list[CoarseSearch]:
        """The search without each fold in turn, then with all."""
        rough = self.rough()
        self._trainer.add(self._clutter(scenes, rough.stage, _MINED_CLUTTER))
        searches = [
            replace(rough, stage=stage, views=self._views([fold]))
            for fold, stage in enumerate(self._trainer.fits())
        ]
        # Groups learn from the mistakes of stages that never saw the photo, as they will in use.
        groups = self._groups.fit(
            (scene, tile, searches[scene.fold].hypotheses(tile)[1])
            for scene in scenes
            for tile in scene.tiles_for(self._class_index)
        )
        return [replace(each, groups=groups, share=self._options.search_share) for each in searches]

    def _clutter(self, scenes: Sequence[Scene], stage: Stage | None, share: float) -> Samples:
        """Locations off the class's objects: where `stage` responds most, or else anywhere."""
        data, recipe = self._data, self._recipe.search
        tiles = [(scene, tile) for scene in scenes for tile in scene.tiles_for(self._class_index)]
        points, keys = [], []
        for scene, tile in tiles:
            rows, columns = np.mgrid[: tile.height : recipe.stride, : tile.width : recipe.stride]
            cells, log_odds = (columns + 1j * rows).ravel(), np.zeros(rows.size)
            if stage:
                heat = stage(tile.maps)[0][0, : len(rows), : rows.shape[1], : len(self._searched)]
                log_odds = _MINING_POWER * np.log(heat.max(axis=2).ravel().clip(1e-3))
            labels, size = data.labels_in(scene.photo), recipe.object_px / tile.zoom
            clear = ~data.on_objects(labels, tile.to_photo(cells), size, recipe)
            # Gumbel noise makes the top a weighted draw, so that no one patch takes all samples.
            keys.append(log_odds[clear] + self._rng.gumbel(size=clear.sum()))
            points.append(cells[clear])
        least = np.sort(np.concatenate(keys))[::-1][: round(self._count * share)].min()
        described, folds = [], []
        for (scene, tile), cells, key in zip(tiles, points, keys, strict=True):
            chosen = to_xy(cells[key >= least])
            images = np.zeros(len(chosen), int)
            described.append(describe(tile.maps, self._basis.taps, images, chosen))
            folds += [scene.fold] * len(chosen)
        return self._template.clutter_like(np.concatenate(described), np.array(folds))

    def _views(self, without: Collection[int]) -> Points:
        """The mean shape and the most different training shapes outside some folds."""
        shape, held_out = self._data.shape, np.isin(self._data.folds, list(without))
        shapes = self._data.examples.shapes[~held_out | held_out.all()]
        shapes = np.vstack([shapes.mean(axis=0), shapes[:: len(shapes) // 200 + 1]])
        if shape.any_angle and not shape.aligned:
            turns = np.array([[[0.0, -1.0], [1.0, 0.0]]] * len(shapes))
            for _ in range(3 if shape.labelled else 1):  # a box looks the same upside down
                shapes = np.vstack([shapes, shape.warp(shapes[-len(turns) :], turns)])
        apart = abs(shapes[:, None] - shapes).mean(axis=2)
        views = shapes[spread_out(apart, self._recipe.views, _LEAST_VIEW_DISTANCE)]
        if shape.two_handed and shape.flip_idx:
            flip_idx = [*shape.flip_idx, *range(shape.labelled, len(shape.mean))]
            views = np.vstack([views, mirror_image(views, flip_idx)])
        return views.astype(np.complex64)
