"""Fine-tunes a class's network, and tries it on one fold before it learns that fold too."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from partwise.arrays import Floats
from partwise.recognisers.base import Progress
from partwise.recognisers.parts.class_data import ClassData
from partwise.recognisers.parts.detector import Findings, Instances
from partwise.recognisers.parts.finetuning import FineTuner
from partwise.recognisers.parts.mistakes import FalseCandidate
from partwise.recognisers.parts.network_crops import batches
from partwise.recognisers.parts.network_look import NetworkLook, Opinion
from partwise.recognisers.parts.recipe import StageRecipe
from partwise.recognisers.parts.replies import as_raw
from partwise.recognisers.parts.scenes import Scene

# With few photos the network soon knows them by heart, and further steps gain nothing.
_FEW_PHOTOS, _STEPS_A_PHOTO, _USUAL_STEPS = 40, 20, (300, 2000)
# The two cycles' shares of the steps and their peak rates: without the held-out fold, then with it.
_FIRST_SHARE, _PEAK_RATES = 0.7, (3e-3, 1.5e-3)
_TRUSTS = np.linspace(0, 1, 11)
_PRIOR_OBJECTS = 0.5  # how firmly the usual trust is held, in objects that are placed perfectly
_TOLERANCE = 0.06  # of the object's size: the spread of the Gaussian that rates a place
# A few held-out photos hold too little clutter to show a veto's gain, so it is only checked for
# harm: the mean rejection of the true objects that the network looks at.
_VETO, _BEARABLE_REJECTION = 0.7, 0.1


def default_steps(data: ClassData) -> int:
    """By the class's photos, since the objects of one photo are much alike."""
    further = len({photo for photo, _ in data.sources}) - _FEW_PHOTOS
    return int(np.clip(_USUAL_STEPS[0] + _STEPS_A_PHOTO * further, *_USUAL_STEPS))


def train_networks(
    data: ClassData,
    false: Sequence[FalseCandidate],
    weights: dict[str, Floats],
    recipe: StageRecipe,
    steps: int,
    held_out: int,
    rng: Generator,
    progress: Progress,
) -> list[NetworkLook]:
    """The network when it has seen nothing of the fold `held_out`, and when it has seen all."""
    tuner, looks, done = FineTuner(weights, len(data.shape.mean), rng), [], 0
    others = data.without([held_out]) if (data.folds != held_out).any() else data
    first = round(_FIRST_SHARE * steps)
    for own, mistakes, count, peak in [
        (others, [each for each in false if each.scene.fold != held_out], first, _PEAK_RATES[0]),
        (data, false, steps - first, _PEAK_RATES[1]),
    ]:
        for step, batch in enumerate(batches(own, mistakes, recipe, count, rng)):
            progress(f"fine-tuning a network for {data.object_class.name}", done / steps)
            tuner.step(batch, peak * _one_cycle((step + 0.5) / count))
            done += 1
        looks.append(NetworkLook(tuner.network(), recipe.side, recipe.object_px))
    return looks


def with_mixture(look: NetworkLook, data: ClassData, tried: dict[Scene, Findings]) -> NetworkLook:
    """With the trust and veto that suit findings in photos that it hasn't learned from."""
    rows = []
    for scene, findings in tried.items():
        photo, found = scene.photo, findings.objects
        raw = as_raw([data.object_class], [findings], photo.width, photo.height)
        matches = raw.match(photo.labels)
        opinion = look(scene.canvas, data.shape, found.landmarks, found.scores)
        rows.append((found, opinion, matches, data.examples_at(photo, matches)))
    if not rows:
        return look
    found, opinion = Instances.join([r[0] for r in rows]), Opinion.join([r[1] for r in rows])
    matches, examples = (np.concatenate([row[column] for row in rows]) for column in (2, 3))
    known = examples >= 0
    own = data.examples[examples[known]]
    counted = data.shape.exchange_sides(own.visibility, own.mirrored) > 0
    counted[:, data.shape.labelled :] = not data.shape.labelled

    def placing(trust: float) -> float:
        places = replace(look, trust=trust).fuse(opinion, found.landmarks, found.scores)[0][known]
        errors = abs(places - data.landmarks[examples[known]]) / abs(own.axes)[:, None]
        likeness = counted * np.exp(-((errors / _TOLERANCE) ** 2) / 2)
        placed = (likeness.sum(axis=1) / np.maximum(counted.sum(axis=1), 1)).sum()
        return placed - _PRIOR_OBJECTS * (trust - look.trust) ** 2

    rejections = opinion.rejection[(matches >= 0) & (found.scores >= look.least_score)]
    veto = _VETO if rejections.size and rejections.mean() < _BEARABLE_REJECTION else 0.0
    return replace(look, trust=round(max(_TRUSTS.tolist(), key=placing), 1), veto=veto)


def _one_cycle(done: float) -> float:
    """The learning rate, as a share of its peak: up for a tenth, and down for the last 70%."""
    return min(done / 0.1, 1, (1 - done) / 0.7)
