"""Fits a categoriser's stages: the basis, the descriptor and the classifier."""

from collections.abc import Sequence
from dataclasses import replace
from typing import assert_never

import numpy as np
from sklearn.cluster import KMeans
from sklearn.utils.extmath import randomized_svd

from partwise import classifiers
from partwise.arrays import Floats, Ints, Pixels
from partwise.bases import make_basis, with_radial_functions
from partwise.bases.backbone import load_backbone
from partwise.bases.combined import combine
from partwise.classifiers.metric_scorers import ProjectedScorer
from partwise.classifiers.radial import squared_distances
from partwise.classifiers.scorers import Scorer
from partwise.options import TrainOptions
from partwise.recognisers.categoriser.cells import CellGrid, fit_cell_grid, pool
from partwise.recognisers.categoriser.descriptors import (
    Descriptor,
    PatchDescriptor,
    PooledDescriptor,
    Projection,
    SubcategoryDescriptor,
    windows,
)
from partwise.recognisers.categoriser.regions import Segmenter

EXEMPLAR_METHODS = ("exemplar", "exemplar_em")
_MAX_ROW = 6000  # numbers in a pooled descriptor
_PROJECTED = 62  # numbers that describe the appearance of a patch or a region
_PROJECTION_SAMPLES = 4000
_SUBCATEGORIES = 512


def side_px(names: Sequence[str]) -> int:
    """The side that photos are stretched to. The backbone was trained at 224 pixels."""
    return 224 if "backbone" in names else 128


def fit_cells(
    names: Sequence[str], images: Pixels, options: TrainOptions, rng: np.random.Generator
) -> tuple[CellGrid, Floats]:
    """The grid of the named bases, and the cells of the square `images`."""
    members = tuple(
        load_backbone(top=True) if name == "backbone" else make_basis([name], images, rng)
        for name in names
    )
    basis = combine(members)
    if options.radial:
        basis = with_radial_functions(basis, images, rng)
    return fit_cell_grid(basis, images, images.shape[1] // max(tap.stride for tap in basis.taps))


def fit_descriptor(
    images: Pixels, cells: Floats, options: TrainOptions, rng: np.random.Generator
) -> tuple[Descriptor, Floats]:
    """The descriptor that the options call for, and the rows of `images`. It uses no labels."""
    # A cell of the backbone sees most of the photo and says what is there, wherever it is.
    # Classical cells are small and mean little without their neighbours and their place.
    deep = "backbone" in options.basis
    if options.subcategories:
        return _fit_subcategories(images, cells, rng)
    descriptor: Descriptor
    if options.method in EXEMPLAR_METHODS:
        window = 1 if deep else 3
        some = cells[rng.permutation(len(cells))[: _PROJECTION_SAMPLES // 32]]
        descriptor = PatchDescriptor(window, _fit_projection(windows(some, window), rng))
    else:
        fitting = (grid for grid in (8, 4, 2) if grid**2 * cells.shape[3] <= _MAX_ROW)
        descriptor = PooledDescriptor(pool(cells, 1 if deep else next(fitting, 1)).mean(axis=0))
    rows = [descriptor(images[i : i + 16], cells[i : i + 16]) for i in range(0, len(cells), 16)]
    return descriptor, np.concatenate(rows)


def _fit_projection(vectors: Floats, rng: np.random.Generator) -> Projection:
    flat = vectors.reshape(-1, vectors.shape[-1])
    sample = flat[rng.permutation(len(flat))[:_PROJECTION_SAMPLES]]
    mean, size = sample.mean(axis=0), min(_PROJECTED, *sample.shape)
    axes = randomized_svd(sample - mean, size, n_iter=3, random_state=rng.integers(2**31))[2]
    return Projection(mean, axes.T.copy())


def _fit_subcategories(
    images: Pixels, cells: Floats, rng: np.random.Generator
) -> tuple[SubcategoryDescriptor, Floats]:
    projection, segmenter = _fit_projection(cells, rng), Segmenter()
    regions = segmenter.describe(images, cells, projection)
    distinct = np.unique(regions.reshape(-1, regions.shape[2]).round(3), axis=0)
    count = min(_SUBCATEGORIES, len(distinct) // 4)
    clusters = KMeans(count, init="random", n_init=1, max_iter=15, random_state=rng.integers(2**31))
    centres = clusters.fit(distinct).cluster_centers_
    # A region as far from a centre as regions usually are from the nearest one counts e⁻½.
    gamma = 0.5 / max(float(squared_distances(distinct, centres).min(axis=1).mean()), 1e-3)
    uncentred = SubcategoryDescriptor(
        projection, centres, gamma, np.zeros(count, np.float32), segmenter
    )
    similarities = uncentred.similarities(regions)
    descriptor = replace(uncentred, mean=similarities.mean(axis=0))
    return descriptor, descriptor.from_similarities(similarities)


def fit_scorer(rows: Floats, labels: Ints, descriptor: Descriptor, options: TrainOptions) -> Scorer:
    """The classifier of `options.method`, set for rows of unit length."""
    patch_size = descriptor.patch_size if isinstance(descriptor, PatchDescriptor) else None
    match options.method:
        case "svm":
            return classifiers.SupportVectorClassifier(10.0, "linear").fit(rows, labels).scorer_
        case "intersection_svm":
            return classifiers.IntersectionKernelSVC(n_bins=16).fit(rows, labels).scorer_
        case "forest":
            forest = classifiers.ForestClassifier(
                200, max_features="log2", random_state=options.seed
            )
            return forest.fit(rows, labels).scorer_
        case "global_metric":
            # One step only: the optimum keeps too few dimensions to tell many classes apart.
            metric = classifiers.GlobalMetric(1.0, max_iter=1, random_state=options.seed)
            mapped = metric.fit_transform(rows, labels)
            neighbours = classifiers.NeighboursClassifier().fit(mapped, labels)
            return ProjectedScorer(
                metric.components_.T.astype(np.float32, order="C"), neighbours.scorer_
            )
        case "exemplar":
            return classifiers.ExemplarClassifier(patch_size=patch_size).fit(rows, labels).scorer_
        case "exemplar_em":
            return classifiers.ExemplarEMClassifier(patch_size=patch_size).fit(rows, labels).scorer_
        case _:
            assert_never(options.method)
