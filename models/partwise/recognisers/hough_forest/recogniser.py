"""Every patch goes down every tree, and its leaves vote. Peaks of the votes are objects."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from partwise.arrays import Floats, Ints, check_shapes
from partwise.classifiers.loops import run
from partwise.classifiers.scorers import ForestScorer
from partwise.geometry.boxes import boxes_at
from partwise.graph import Graph, Session
from partwise.recognisers.hough_forest import loops
from partwise.recognisers.scanning.candidates import Candidates, strongest_patches
from partwise.recognisers.scanning.scanner import Scanner
from partwise.recognisers.scanning.window import CELL_PX, LONGEST_PX

PATCH_CELLS = 5  # along a patch's side
_MOST_TREES, _MOST_VOTES = 128, 32


@dataclass(frozen=True, eq=False)
class HoughForest(Scanner):
    """Finds objects by their patches' votes for a centre.

    A score is the square root of the share of a typical object's votes that meet there.
    """

    filters: Floats  # (numbers of a patch, F) discriminant filters, whose outputs the trees test
    trees: ForestScorer  # its one column is a leaf's share of object patches
    # Of V object patches in each leaf: the offset to the centre, and the logs of the box's sides.
    votes: Floats  # (L, V, 4), in cells
    vote_classes: Ints  # (L, V)
    voters: Floats  # (K,) the patches in a typical object of each class
    bins_per_cell: int = 2  # of the vote map, along a cell's side
    vote_sigma: float = 0.04  # the spread of a vote, in window lengths
    min_leaf_share: float = 0.2  # a leaf with a smaller share of object patches doesn't vote

    map_name = "votes"

    def __post_init__(self) -> None:
        count = len(self.search.class_names)
        leaves = len(self.trees.shares)
        sizes = check_shapes(
            self,
            votes=f"{leaves} V 4",
            vote_classes=f"{leaves} V",
            voters=str(count),
            filters=f"{PATCH_CELLS**2 * self.search.features.channels} {self.trees.width}",
        )
        if (
            self.trees.n_classes != 1
            or len(self.trees.roots) > _MOST_TREES
            or _is_deeper(self.trees, loops.MAX_DEPTH)
        ):
            raise ValueError("HoughForest's trees don't fit its features, or are too large")
        if not (
            0 < sizes["V"] <= _MOST_VOTES
            and 0 <= self.vote_classes.min() <= self.vote_classes.max() < count
            and np.abs(self.votes).max() <= LONGEST_PX / CELL_PX
            and 0 <= self.trees.shares.min() <= self.trees.shares.max() <= 1
            and self.voters.min() >= 1
            and 1 <= self.bins_per_cell <= 4
            and 0 < self.vote_sigma <= 0.25
        ):
            raise ValueError("HoughForest's votes are out of range")

    def candidates(self, cells: Floats, min_score: float) -> Candidates:
        window, leaves = self.search.window, self._leaves(cells)
        maps = self._vote_maps(leaves)
        peaks = self.decoder.peaks(maps, window.count_in(cells), min_score)
        classes = peaks.channels
        places = np.stack([peaks.columns, peaks.rows], axis=1) / self.bins_per_cell
        reach = np.array([window.columns, window.rows]) // 2 + 1
        given, sums = loops.trace_votes(
            leaves, *self._leaf_votes, classes, places, reach, 2.5 * self._sigma_cells
        )
        means = sums / np.maximum(given.sum(axis=(1, 2)), 1e-9)[:, None]
        boxes = CELL_PX * boxes_at(places + means[:, :2], np.exp(means[:, 2:]))
        around = np.indices(given.shape[1:])[::-1].reshape(2, -1).T - reach
        voters_xy = CELL_PX * (np.floor(places)[:, None] + around)
        patches = strongest_patches(voters_xy, given.reshape(len(classes), len(around)))
        return Candidates(classes, peaks.scores, boxes, *patches)

    def dense_evidence(self, cells: Floats) -> Floats:
        return self._vote_maps(self._leaves(cells)).clip(0, 1)

    @property
    def _sigma_cells(self) -> float:
        return self.vote_sigma * self.search.window.length / CELL_PX

    @cached_property
    def _leaf_votes(self) -> tuple[Floats, Ints, Floats]:
        """Each leaf's weight a vote, classes and votes, in the layout that the loops expect."""
        shares = self.trees.shares[:, 0].astype(np.float32)
        shares *= shares >= self.min_leaf_share
        weights = shares / (len(self.trees.roots) * self.votes.shape[1])
        return weights, np.array(self.vote_classes, np.uint16), np.array(self.votes, np.float32)

    @cached_property
    def _splits(self) -> tuple[Ints, Ints, Floats, Ints]:
        trees = self.trees
        roots, features, children = (
            np.array(each, np.int32) for each in (trees.roots, trees.features, trees.children)
        )
        return roots, features, np.array(trees.thresholds, np.float32), children

    @cached_property
    def _filter(self) -> Session:
        """(1, h, w, channels) cells to their patches' (1, h, w, F) outputs."""
        graph = Graph()
        kernels = self.filters.reshape(PATCH_CELLS, PATCH_CELLS, -1, self.trees.width)
        cells = graph.node(
            "Transpose", graph.input([1, None, None, kernels.shape[2]]), perm=[0, 3, 1, 2]
        )
        outputs = graph.conv(cells, kernels.transpose(3, 2, 0, 1))
        return graph.compile(graph.node("Transpose", outputs, perm=[0, 2, 3, 1]))

    def _leaves(self, cells: Floats) -> Ints:
        """(h, w, T) the leaf that each cell's patch reaches in each tree."""
        patches = self._filter(cells[None])[0].reshape(-1, self.trees.width)
        leaves = run(loops.find_leaves, patches, len(self.trees.roots), *self._splits)
        return leaves.astype(np.int32).reshape(*cells.shape[:2], -1)

    def _vote_maps(self, leaves: Ints) -> Floats:
        """The (h, w, K) scores of object centres, at `bins_per_cell` times the resolution."""
        height, width = self.bins_per_cell * np.array(leaves.shape[:2])
        maps = np.zeros((len(self.voters), height, width), np.float32)
        loops.cast_votes(leaves, *self._leaf_votes, self.bins_per_cell, maps)
        sigma = self.bins_per_cell * self._sigma_cells
        for votes, voters in zip(maps, self.voters.tolist(), strict=True):
            blurred = cv2.GaussianBlur(votes, (0, 0), sigma, borderType=cv2.BORDER_CONSTANT)
            np.sqrt(blurred * (2 * np.pi * sigma**2 / voters), out=votes)
        return maps.transpose(1, 2, 0)


def _is_deeper(trees: ForestScorer, depth: int) -> bool:
    links = trees.roots
    for _ in range(depth):
        links = np.unique(trees.children[links[links >= 0]])
    return bool((links >= 0).any())
