"""Makes a recogniser's bases, with whatever they must learn from a few crops of every class."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from partwise.arrays import Pixels, to_xy
from partwise.bases import Basis, make_basis, with_radial_functions
from partwise.bases.backbone import load_backbone
from partwise.bases.combined import combine
from partwise.bases.transformer import load_transformer
from partwise.filters.shared import fit_shared_filter
from partwise.options import TrainOptions
from partwise.recognisers.parts.class_data import ClassData
from partwise.recognisers.parts.crops import Crops
from partwise.recognisers.parts.recipe import Recipe, StageRecipe

_GATE_CROPS, _FITTING_CROPS = 16, 96  # to fix the backbone's gates; to fit anything else


def train_bases(
    all_data: Sequence[ClassData], recipe: Recipe, options: TrainOptions, rng: Generator
) -> tuple[Basis, Basis | None]:
    """The basis of both stages, and the one that the second look adds to it."""
    classical = [name for name in options.basis if name != "backbone"]
    # Weights come first, so that a missing file fails at once.
    backbone = load_backbone() if "backbone" in options.basis else None
    adds = backbone and recipe.transformer and options.second_look
    further = load_transformer(recipe.look.side) if adds else None

    count = _FITTING_CROPS if classical or options.radial else _GATE_CROPS
    few = recipe.look.plain(max(4, count // len(all_data)))
    crops = [data.cut([few], rng)[0] for data in all_data]
    images = np.concatenate([each.images for each in crops])
    members: list[Basis] = []
    if backbone:
        members.append(backbone.for_scenes(images[:: max(1, len(images) // _GATE_CROPS)]))
    if classical:
        members.append(make_basis(classical, images, rng))
    basis = combine(members)
    if options.filter == "shared":
        basis = _with_shared_filter(basis, all_data, crops, images, few, rng)
    return with_radial_functions(basis, images, rng) if options.radial else basis, further


def _with_shared_filter(
    basis: Basis,
    all_data: Sequence[ClassData],
    crops: Sequence[Crops],
    images: Pixels,
    recipe: StageRecipe,
    rng: Generator,
) -> Basis:
    """One mixture of settings for all classes: their parts against each other and clutter."""
    rows = []
    first_crop, first_part = 0, 1
    for data, own in zip(all_data, crops, strict=True):
        located = data.locate(own, np.arange(len(data.shape.mean)), recipe, rng)
        parts = (first_part + located.heat.argmax(axis=1)) * (located.heat.max(axis=1) > 0.6)
        plain = (parts > 0) | ~located.on_body
        rows.append((first_crop + located.crops[plain], to_xy(located.points[plain]), parts[plain]))
        first_crop += len(own.images)
        first_part += located.heat.shape[1]
    return fit_shared_filter(basis, images, *map(np.concatenate, zip(*rows, strict=True)))
