"""The search's false candidates, from which the later looks learn what to reject."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from partwise.arrays import Points
from partwise.recognisers.parts.class_data import ClassData
from partwise.recognisers.parts.recipe import StageRecipe
from partwise.recognisers.parts.scenes import Scene
from partwise.recognisers.parts.search import Evidence

_ON_OBJECT = 0.3  # a candidate is false if less than this share of its landmarks lie on an object


@dataclass(frozen=True, eq=False)
class FalseCandidate:
    scene: Scene
    landmarks: Points  # (L,)
    score: float


def false_candidates(
    data: ClassData,
    searched: Iterable[tuple[Scene, Sequence[Evidence]]],
    recipe: StageRecipe,
    most_real: int,
) -> list[FalseCandidate]:
    """The most misleading first. A piece of an object, or one the wrong way round, is false."""
    candidates = [
        FalseCandidate(scene, *pair)
        for scene, tiles in searched
        for tile in tiles
        for pair in zip(tile.landmarks, tile.scores.tolist(), strict=True)
    ]
    false: list[FalseCandidate] = []
    for each in sorted(candidates, key=lambda each: -each.score):
        if each.scene.drawn or len(false) <= most_real:
            [axis] = data.shape.frames(each.landmarks[None]).axes
            labels = data.labels_in(each.scene.photo)
            if data.on_objects(labels, each.landmarks, axis, recipe).mean() < _ON_OBJECT:
                false.append(each)
    return false
