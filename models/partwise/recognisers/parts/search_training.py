"""Trains one class's search: its part maps against mined clutter, then its groups."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from partwise.arrays import Floats, Points, to_xy
from partwise.bases import Basis
from partwise.bases.sampling import describe
from partwise.cores import side_by_side
from partwise.geometry.mirroring import mirror_image
from partwise.geometry.shapes import spread_out
from partwise.options import TrainOptions
from partwise.recognisers.framework.tiles import Tile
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

    def rough(self, held_out: Sequence[Collection[int]]) -> list[CoarseSearch]:
        """Quick searches, whose groups accept every arrangement: one without each set of folds."""
        object_px, groups = self._recipe.search.object_px, self._groups.unclassified()
        return [
            CoarseSearch(stage, object_px, self._searched, groups, self._views(without))
            for without, stage in zip(held_out, self._trainer.rough_fits(held_out), strict=True)
        ]

    def fits(self, scenes: Sequence[Scene]) -> list[CoarseSearch]:
        """The search without each fold in turn, then with all."""
        [rough] = self.rough([()])
        self._trainer.add(self._clutter(scenes, rough.stage, _MINED_CLUTTER))
        searches = [
            replace(rough, stage=stage, views=self._views([fold]))
            for fold, stage in enumerate(self._trainer.fits())
        ]
        # Groups learn from the mistakes of stages that never saw the photo, as they will in use.
        groups = self._groups.fit(
            side_by_side(
                lambda pair: (*pair, searches[pair[0].fold].hypotheses(pair[1])[1]),
                self._tiles(scenes),
            )
        )
        return [replace(each, groups=groups, share=self._options.search_share) for each in searches]

    def _tiles(self, scenes: Sequence[Scene]) -> list[tuple[Scene, Tile]]:
        return [(scene, tile) for scene in scenes for tile in scene.tiles_for(self._class_index)]

    def _clutter(self, scenes: Sequence[Scene], stage: Stage | None, share: float) -> Samples:
        """Locations off the class's objects: where `stage` responds most, or else anywhere."""
        data, recipe, tiles = self._data, self._recipe.search, self._tiles(scenes)

        def weighed(index: int) -> tuple[Points, Floats]:
            scene, tile = tiles[index]
            rows, columns = np.mgrid[: tile.height : recipe.stride, : tile.width : recipe.stride]
            cells, log_odds = (columns + 1j * rows).ravel(), np.zeros(rows.size)
            if stage:
                heat = stage(tile.maps)[0][0, : len(rows), : rows.shape[1], : len(self._searched)]
                log_odds = _MINING_POWER * np.log(heat.max(axis=2).ravel().clip(1e-3))
            labels, size = data.labels_in(scene.photo), recipe.object_px / tile.zoom
            clear = ~data.on_objects(labels, tile.to_photo(cells), size, recipe)
            return cells[clear], log_odds[clear]

        points, weights = zip(*side_by_side(weighed, range(len(tiles))), strict=True)
        # Gumbel noise makes the top a weighted draw, so that no one patch takes all samples.
        keys = [log_odds + self._rng.gumbel(size=len(log_odds)) for log_odds in weights]
        least = np.sort(np.concatenate(keys))[::-1][: round(self._count * share)].min()

        def read(index: int) -> Floats:
            chosen, maps = to_xy(points[index][keys[index] >= least]), tiles[index][1].maps
            return describe(maps, self._basis.taps, np.zeros(len(chosen), int), chosen)

        described = side_by_side(read, range(len(tiles)))
        folds = np.repeat([scene.fold for scene, _ in tiles], [len(each) for each in described])
        return self._template.clutter_like(np.concatenate(described), folds)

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
