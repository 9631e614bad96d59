"""An endless supply of varied crops for the network, in bounded memory."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from partwise.arrays import to_xy
from partwise.data.dataset import Visibility
from partwise.geometry.alignment import Examples
from partwise.recognisers.framework.augmentation import recolour
from partwise.recognisers.parts.class_data import ClassData
from partwise.recognisers.parts.crops import Crops, plan_crops
from partwise.recognisers.parts.finetuning import Batch
from partwise.recognisers.parts.mistakes import FalseCandidate
from partwise.recognisers.parts.recipe import StageRecipe
from partwise.recognisers.parts.variation import vary

_BATCH_PIXELS, _MOST_IN_BATCH = 16 * 160**2, 32
_FALSE_SHARE = 0.15  # of a batch
_WEIGHTS = np.array([0, 0.6, 1], np.float32)  # of a part, by its visibility


def batches(
    data: ClassData,
    false: Sequence[FalseCandidate],
    recipe: StageRecipe,
    steps: int,
    rng: Generator,
) -> Iterator[Batch]:
    """One batch a step. Crops are cut `recipe.crops` at a time, which decodes each photo once."""
    size = min(_BATCH_PIXELS // recipe.side**2, _MOST_IN_BATCH)
    wrong = round(_FALSE_SHARE * size) if false else 0
    right, labelled = size - wrong, data.shape.labelled
    while steps:
        count = min(steps, recipe.crops // right)
        [crops] = data.cut([replace(recipe, crops=count * right)], rng)
        kinds = [(_as_batch(crops, labelled, recipe, rng, true=True), right)]
        if wrong:
            crops = _false_crops(data, false, replace(recipe, crops=count * wrong), rng)
            kinds.append((_as_batch(crops, labelled, recipe, rng, true=False), wrong))
        dealt = [(own, rng.permutation(count * n).reshape(count, n)) for own, n in kinds]
        for step in range(count):
            yield Batch.join([own[rows[step]] for own, rows in dealt])
        steps -= count


def _as_batch(
    crops: Crops, labelled: int, recipe: StageRecipe, rng: Generator, *, true: bool
) -> Batch:
    for image in crops.images:
        image[:] = recolour(image, rng)
    places = to_xy(crops.landmarks).astype(np.float32)
    weights = _WEIGHTS[crops.visibility] * ((places > 0) & (places < recipe.side)).all(axis=2)
    weights[:, labelled:] *= recipe.learned_parts
    return Batch(crops.images, places, weights * true, np.full(len(places), true))


def _false_crops(
    data: ClassData, false: Sequence[FalseCandidate], recipe: StageRecipe, rng: Generator
) -> Crops:
    """Varied as the true ones are, or the network would tell them apart by that."""
    landmarks = np.array([each.landmarks for each in false])
    frames = data.shape.frames(landmarks)
    examples = Examples(
        labels=np.arange(len(false)),
        **vars(frames),
        shapes=frames.from_photo(data.shape.exchange_sides(landmarks, frames.mirrored)),
        visibility=np.full(landmarks.shape, Visibility.VISIBLE),
    )
    crops, backdrops = plan_crops(data.shape, examples, recipe, rng), data.backdrops(recipe, rng)
    for example in np.unique(crops.examples).tolist():
        crops.render(example, false[example].scene.canvas)
    for index, example in enumerate(crops.examples.tolist()):
        vary(crops, index, data.shape.labelled, recipe, backdrops[false[example].scene.fold], rng)
    return crops
