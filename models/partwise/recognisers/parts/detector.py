"""One class's recogniser: from the search's candidates to scored objects."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from partwise.arrays import Floats, Ints, Points, Rows, check_shapes
from partwise.bases import Basis
from partwise.data.dataset import ObjectClass
from partwise.evaluation.calibration import Calibration
from partwise.geometry.boxes import overlap, suppress
from partwise.geometry.shapes import ShapeModel
from partwise.recognisers.framework.canvas import Canvas
from partwise.recognisers.framework.sizes import Sizes
from partwise.recognisers.parts.search import MOST_CANDIDATES, CoarseSearch, Evidence
from partwise.recognisers.parts.second_look import Refinement, SecondLook

# An object's score is at most these multiples of its search score and of its first look's score.
# So a candidate that can't reach the score asked for is dropped early, and the answer is the same.
_SEARCH_CAP, _FIRST_LOOK_CAP = 2.0, 1.4
_OWN_PART_WEIGHT = 0.3  # against a labelled part's, which clutter imitates less easily
# The best few candidates are looked at; the rest only if they have this share of the best score.
_ALWAYS_LOOKED_AT, _RIVAL_SHARE = 3, 0.35
# A first look that moves, scales and turns the frame by more than this is followed by another,
# or by more than the second figure if several may follow. Others gain next to nothing from more.
_SETTLED, _WELL_SETTLED = 0.22, 0.15
# Further looks turn and scale the crop a little, so that their errors differ.
_NUDGES = 1, 1.1 * np.exp(0.15j), 0.92 * np.exp(-0.15j), 1.1 * np.exp(-0.15j), 0.92 * np.exp(0.15j)


@dataclass(frozen=True, eq=False)
class Instances(Rows):
    """N objects of one class."""

    sources: Ints  # (N, 2) the evidence that each came from, and which of its candidates it was
    scores: Floats  # (N,)
    landmarks: Points  # (N, L)
    part_scores: Floats  # (N, K) how plainly each labelled part shows
    spreads: Floats  # (N, K) standard errors of their places, in pixels


@dataclass(frozen=True, eq=False)
class ClassDetector:
    object_class: ObjectClass
    shape: ShapeModel
    sizes: Sizes
    search: CoarseSearch
    second_look: SecondLook | None
    looks: int  # in all, where the first is not settled; then 1 counts as 2
    # From a part's score to the chance that it is seen where it was placed.
    part_calibration: Calibration = field(default=Calibration(1.0, 0.0))
    seen_score: float = 0.0  # a part counts as seen from this score up

    def __post_init__(self) -> None:
        landmarks = check_shapes(self.search, views="T L")["L"]
        if (len(self.object_class.parts), landmarks) != (self.shape.labelled, len(self.shape.mean)):
            raise ValueError(
                f"the parts of class {self.object_class.name!r} don't fit its shape model"
            )
        if self.second_look and (
            self.second_look.stage.votes.shape[1] != 2 * landmarks + self.shape.labelled
            or len(self.second_look.vote_covariance) != 2 * landmarks
        ):
            raise ValueError(
                f"the second look of class {self.object_class.name!r} doesn't fit its shape model"
            )
        if not 1 <= self.looks <= len(_NUDGES) + 1:
            raise ValueError("the number of looks is out of range")

    def candidates(self, evidence: list[Evidence]) -> Instances:
        """The distinct candidates of all tiles and levels that are worth a second look."""
        sources = [(i, j) for i, each in enumerate(evidence) for j in range(len(each.scores))]
        scores = np.concatenate([each.scores for each in evidence])
        labelled = self.shape.labelled
        landmarks = np.concatenate([each.landmarks for each in evidence])
        found = Instances(
            np.reshape(sources, (-1, 2)),
            scores,
            landmarks,
            np.tile(scores[:, None], labelled),
            np.ones((len(scores), labelled)),
        )
        order = np.argsort(-scores)[: 4 * MOST_CANDIDATES]
        rivals = scores[order] >= _RIVAL_SHARE * scores.max(initial=0)
        found = found[order[rivals | (np.arange(len(order)) < _ALWAYS_LOOKED_AT)]]
        return self._distinct(found, settled=False)

    def examine(
        self, basis: Basis, canvas: Canvas, found: Instances, min_score: float
    ) -> Instances:
        """Look again at the candidates that could reach `min_score`, and return those that do."""
        if self.second_look:
            found = found[_SEARCH_CAP * found.scores >= min_score]
            if len(found.scores):
                found = self._look(self.second_look, basis, canvas, found, min_score)
        return self._distinct(found[found.scores >= min_score], settled=True)

    def _look(
        self, look: SecondLook, basis: Basis, canvas: Canvas, found: Instances, min_score: float
    ) -> Instances:
        def once(searched: Instances, centres: Points, axes: Points) -> Instances:
            return self._scored(searched, look(basis, canvas, centres, axes))

        searched_centres, searched_axes = self.shape.frames(found.landmarks)
        first = once(found, searched_centres, searched_axes)
        centres, axes = self.shape.frames(first.landmarks)
        change = np.log(axes / searched_axes + 1e-9)  # of size, and of angle
        moved = abs(change) + abs((centres - searched_centres) / searched_axes)
        again = moved > (_WELL_SETTLED if self.looks > 1 else _SETTLED)
        again &= _FIRST_LOOK_CAP * first.scores >= min_score
        if not again.any():
            return first
        axes = searched_axes * np.exp(change.real.clip(-0.5, 0.5) + 1j * change.imag)
        looks = [
            once(found[again], centres[again], axes[again] * nudge)
            for nudge in _NUDGES[: max(self.looks - 1, 1)]
        ]
        return Instances.join([first[~again], _averaged([first[again], *looks])])

    def _scored(self, searched: Instances, seen: Refinement) -> Instances:
        labelled = slice(self.shape.labelled)
        # A geometric mean: the parts count for half, the body and the search for the rest.
        scores = np.sqrt(seen.peaks @ self._landmark_weights * np.sqrt(seen.body * searched.scores))
        return Instances(
            searched.sources,
            np.minimum(scores, _SEARCH_CAP * searched.scores),
            seen.landmarks,
            (seen.peaks[:, labelled] + seen.shown) / 2,
            seen.spreads[:, labelled],
        )

    @cached_property
    def _landmark_weights(self) -> Floats:
        weights = np.where(
            np.arange(len(self.shape.mean)) < self.shape.labelled, 1, _OWN_PART_WEIGHT
        )
        return weights / weights.sum()

    def _distinct(self, found: Instances, *, settled: bool) -> Instances:
        """Best first, without second readings of one object. Until `settled`, more may stay."""
        if len(found.scores) < 2:
            return found
        centres, axes = self.shape.frames(found.landmarks)
        sizes = np.maximum(abs(axes)[:, None], abs(axes))
        landmarks = found.landmarks[:, self.search.searched]
        clashes = abs(landmarks[:, None] - landmarks).mean(axis=2) < 0.18 * sizes
        if settled and self.shape.turns:
            # Boxes say little of thin objects that lie aslant, so measure in each one's frame.
            inner = (centres - centres[:, None]) / axes[:, None]
            clashes |= (abs(inner[..., None] - self.shape.mean).min(axis=2) < 0.13) & (
                abs(inner) < 0.35
            )
        elif not self.shape.turns:
            boxes = self.shape.boxes(found.landmarks)
            clashes |= overlap(boxes, boxes) > (0.45 if settled else 0.6)
            if settled:
                inside = overlap(boxes, boxes, of_first=True) > 0.8
                clashes |= inside | inside.T
        return found[suppress(clashes, found.scores, MOST_CANDIDATES)]


def _averaged(looks: list[Instances]) -> Instances:
    """Each look counts by its score, so a first one from a poor frame counts for little."""
    weights = np.array([look.scores for look in looks]) ** 4 + 1e-12
    weights /= weights.sum(axis=0)
    scores, *parts = (
        np.einsum("kn,kn...->n...", weights, [getattr(look, name) for look in looks])
        for name in ("scores", "landmarks", "part_scores", "spreads")
    )
    return Instances(
        looks[0].sources, np.minimum(scores, _FIRST_LOOK_CAP * looks[0].scores), *parts
    )
