"""What the experiments on the demo's scenes share: a model, test scenes, and their tally."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from partwise.arrays import Bools, Floats
from partwise.data.dataset import Photo
from partwise.data.demo import demo_dataset, demo_scene
from partwise.evaluation.metrics import match
from partwise.model import Model
from partwise.results import Detections
from partwise.training import train


def demo_model(seed: int, *, quick: bool) -> Model:
    return train(demo_dataset(7 if quick else 24, seed), seed=seed)


def unseen_scenes(count: int, seed: int, **settings: Any) -> list[Photo]:
    """Scenes that no `demo_dataset` holds. Each keeps its desk when the settings change."""
    seeds = np.random.default_rng(seed).integers(2**32, size=count).tolist()
    return [demo_scene(each, **settings) for each in seeds]


@dataclass(frozen=True, eq=False)
class RankedObjects:
    """The N objects that a model reported in some scenes, most confident first."""

    confidences: Floats  # (N,)
    right: Bools  # (N,) whether it is the first of its class to overlap a label's box by half
    objects: int
    scenes: int

    @classmethod
    def of(cls, photos: Sequence[Photo], results: Sequence[Detections]) -> "RankedObjects":
        pairs = zip(photos, results, strict=True)
        right = np.concatenate([match(photo.labels, found.objects) >= 0 for photo, found in pairs])
        confidences = np.array([item.confidence for found in results for item in found.objects])
        order, objects = np.argsort(-confidences), sum(len(photo.labels) for photo in photos)
        return cls(confidences[order], right[order], objects, len(photos))

    def at(self, threshold: float) -> tuple[float, float]:
        """The share of objects found, and the false objects a scene."""
        accepted = self.right[self.confidences >= threshold]
        return float(accepted.sum() / self.objects), float((~accepted).sum() / self.scenes)

    def roc(self) -> tuple[Floats, Floats]:
        """The false objects a scene and the share found, as the threshold falls from above 1."""
        false, found = (np.append(0, np.cumsum(each)) for each in (~self.right, self.right))
        return false / self.scenes, found / self.objects
