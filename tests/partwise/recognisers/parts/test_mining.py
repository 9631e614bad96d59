from dataclasses import replace

import numpy as np

from partwise.options import TrainOptions
from partwise.recognisers.parts.class_data import gather_class
from partwise.recognisers.parts.mining import mined_samples
from partwise.recognisers.parts.recipe import FOLDS, RECIPES
from partwise.recognisers.parts.stage_training import StageTrainer


def test_mined_samples_flatten_false_peaks_more_than_even_ones(demo_model, valves):
    rng, options, basis = np.random.default_rng(0), TrainOptions(), demo_model.recogniser.basis
    folds = np.arange(len(valves.photos)) % FOLDS
    data = gather_class(valves.classes[0], valves.photos, folds, options, rng)
    recipe = replace(RECIPES["fast"].look.plain(60), centres=480)
    crops, unseen = data.cut([recipe, recipe.plain(20)], rng)
    parts, labelled = np.arange(len(data.shape.mean)), data.shape.labelled

    def even_samples():
        located = data.locate(crops, parts, recipe, rng)
        return located.described(basis, crops.images, data.folds[crops.examples])

    def false_peak(stage):
        """The highest score far from each part, as a share of the highest near it."""
        pixels = np.arange(0, recipe.side, recipe.stride)
        cells = (pixels + 1j * pixels[:, None])[..., None]
        far = abs(cells - unseen.landmarks[:, None, None, :labelled]) > 0.15 * recipe.object_px
        scores = stage(basis.maps(unseen.images))[0][..., :labelled]
        return (scores * far).max(axis=(1, 2)).mean() / (scores * ~far).max(axis=(1, 2)).mean()

    even, mining = (StageTrainer(even_samples(), basis.taps, recipe, options, rng) for _ in "ab")
    [rough] = mining.rough_fits([()])
    mining.add(mined_samples(data, crops, basis, rough, recipe, recipe.samples, rng))
    even.add(even_samples())
    [mined], [plain] = mining.rough_fits([()]), even.rough_fits([()])
    assert false_peak(mined) < 0.9 * false_peak(plain)
