"""One class's detector: from the search's candidates to scored objects."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from partwise.arrays import Floats, Ints, Points, Rows, check_shapes, logistic
from partwise.bases import Basis
from partwise.data.dataset import ObjectClass
from partwise.data.images import Picture
from partwise.geometry.frames import Frames
from partwise.geometry.pose import PoseCalibration
from partwise.geometry.shapes import ShapeModel
from partwise.limits import MAX_OBJECTS_PER_PHOTO
from partwise.recognisers.base import Checkpoint
from partwise.recognisers.framework.canvas import Canvas
from partwise.recognisers.framework.sizes import Range, Sizes
from partwise.recognisers.parts.duplicates import Suppression
from partwise.recognisers.parts.network_look import NetworkLook
from partwise.recognisers.parts.search import CoarseSearch, Evidence
from partwise.recognisers.parts.second_look import PART_CUES, Refinement, SecondLook, part_cues
from partwise.recognisers.parts.template import Measurements, Template

_MOST_CANDIDATES = 4 * MAX_OBJECTS_PER_PHOTO  # that are looked at, which bounds a photo's cost
# Further looks turn and scale the crop a little, so that their errors differ.
_NUDGES = 1, 1.1 * np.exp(0.15j), 0.92 * np.exp(-0.15j), 1.1 * np.exp(-0.15j), 0.92 * np.exp(0.15j)
_RETRIES = np.exp(0.3j), np.exp(-0.3j)


@dataclass(frozen=True, eq=False)
class Instances(Rows):
    """N objects of one class, with K labelled parts among their L landmarks."""

    sources: Ints  # (N, 2) the evidence that each came from, and which of its candidates it was
    scores: Floats  # (N,)
    landmarks: Points  # (N, L)
    part_cues: Floats  # (N, K, cues)
    spreads: Floats  # (N, K) standard errors of the parts' places, in pixels
    occluded: Floats  # (N,) the share of each that something covers; NaN if unknown


@dataclass(frozen=True, eq=False)
class Findings:
    """All that one class's detector has to say of a photo."""

    detector: "ClassDetector"
    evidence: Sequence[Evidence]
    objects: Instances
    boxes: Floats  # (N, 4), within the photo
    truncated: bool  # there were more candidates than could be looked at
    measurements: Measurements | None = None  # by the class's template

    def scored(self, scores: Floats) -> "Findings":
        """With other (N,) scores."""
        return replace(self, objects=replace(self.objects, scores=scores))

    def measured(self, picture: Picture, checkpoint: Checkpoint | None = None) -> "Findings":
        """With sub-pixel places, if the class has a template."""
        template, shape, rough = self.detector.template, self.detector.shape, self.objects.landmarks
        if not template or not len(rough):
            return self
        zoom = template.object_px / abs(shape.frames(rough).axes).min()
        canvas = Canvas(picture, zoom, checkpoint=checkpoint)
        found, orders = template.righted(canvas, shape, rough)
        mirrored = template.are_mirrored(canvas, shape, rough, found.support)
        scores = self.objects.scores * np.where(mirrored, template.mirrored_score, 1)
        named = np.arange(len(rough))[:, None], orders
        cues, spreads = self.objects.part_cues[named], self.objects.spreads[named]
        objects = replace(
            self.objects, scores=scores, landmarks=found.landmarks, part_cues=cues, spreads=spreads
        )
        return replace(self, objects=objects, measurements=found)


@dataclass(frozen=True, eq=False)
class PartCalibration:
    """A logistic regression on the cues of a part, with an intercept for each part."""

    weights: Floats  # (cues,)
    intercepts: Floats  # (K,)

    def __post_init__(self) -> None:
        check_shapes(self, weights=str(len(PART_CUES)), intercepts="K")

    def __call__(self, cues: Floats) -> Floats:
        """(N, K, cues) to (N, K) probabilities."""
        return logistic(cues @ self.weights + self.intercepts)


@dataclass(frozen=True)
class Scoring:
    """Which candidates are looked at, how often, and how they are scored."""

    # An object's score is at most these multiples of its search score and of its first look's. So
    # a candidate that can't reach the score asked for is dropped early, and the answer is the same.
    search_cap: float = 2.5
    first_look_cap: float = 1.4
    learned_part_weight: float = (
        0.3  # against a labelled part's, which clutter imitates less easily
    )
    always_looked_at: int = 3  # the best candidates
    rival_share: float = 0.1  # of the best candidate's score, which the others need
    # A look is repeated if it changes the frame by more than this: the shift as a share of the
    # size, plus the modulus of the change in log size and in radians.
    settled: float = 0.08
    repeats: int = 1
    # A first look that scores between these may have had a poor frame, and is tried at two angles.
    retry_scores: tuple[float, float] = (0.34, 0.58)
    # An object under the sizes searched for, by more than a margin, loses score as this power of
    # the ratio. Under `detailed_px` there is no margin, as much looks alike at a few pixels.
    size_power: float = 2.0
    size_margin: float = 1.15
    detailed_px: float = 32.0
    # With no part seen an object keeps this share of its score, and all of it with enough seen.
    none_seen: float = 0.4
    enough_seen: float = 0.35

    def __post_init__(self) -> None:
        if not 1 <= self.repeats <= len(_NUDGES):
            raise ValueError("the number of looks is out of range")


@dataclass(frozen=True, eq=False)
class ClassDetector:
    """Finds the objects of one class, given the feature maps of a photo's tiles."""

    object_class: ObjectClass
    shape: ShapeModel
    sizes: Sizes
    search: CoarseSearch
    second_look: SecondLook | None
    scoring: Scoring = Scoring()
    suppression: Suppression = field(default_factory=Suppression)
    # These are fitted last, to what the rest finds in held-out photos.
    part_visibility: PartCalibration | None = None  # the chance that a part shows
    part_confidence: PartCalibration | None = None  # that it shows, and is where it was placed
    pose_calibration: PoseCalibration | None = None
    template: Template | None = None  # of a rigid, flat class
    network: NetworkLook | None = None

    def __post_init__(self) -> None:
        name, look, labelled = self.object_class.name, self.second_look, self.shape.labelled
        landmarks = check_shapes(self.search, views="T L")["L"]
        calibrations = filter(None, [self.part_visibility, self.part_confidence])
        if (len(self.object_class.parts), landmarks) != (labelled, len(self.shape.mean)) or any(
            len(each.intercepts) != labelled for each in calibrations
        ):
            raise ValueError(f"the parts of class {name!r} don't fit its shape model")
        if (
            look
            and (look.stage.votes.shape[1] - labelled, len(look.vote_covariance))
            != (2 * landmarks,) * 2
        ):
            raise ValueError(f"the second look of class {name!r} doesn't fit its shape model")
        if self.network and self.network.network.landmarks != landmarks:
            raise ValueError(f"the network of class {name!r} doesn't fit its shape model")

    def find(
        self,
        evidence: Sequence[Evidence],
        basis: Basis,
        canvas: Canvas,
        photo_size: tuple[int, int],
        min_score: float,
        object_size: Range | None = None,
    ) -> Findings:
        """The objects that reach `min_score`, from the evidence of all tiles and levels."""
        found = self.candidates(evidence, min_score)
        truncated = len(found.scores) > _MOST_CANDIDATES
        found = self.examine(basis, canvas, found[:_MOST_CANDIDATES], min_score)
        found = self.discounted(found, self.sizes.ranges(*photo_size, object_size))
        found = found[found.scores >= min_score]
        return self.findings(evidence, found, canvas, photo_size, truncated)

    def findings(
        self,
        evidence: Sequence[Evidence],
        found: Instances,
        canvas: Canvas,
        photo_size: tuple[int, int],
        truncated: bool = False,
    ) -> Findings:
        """The distinct objects that lie in the photo, with their boxes."""
        shape, searched = self.shape, self.search.searched
        found = found[self.suppression.objects(shape, searched, found.landmarks, found.scores)]
        landmarks, scores = found.landmarks, found.scores
        if look := self.network:
            landmarks, scores = look.fuse(look(canvas, shape, landmarks, scores), landmarks, scores)
        shares = self.suppression.shares(shape, searched, landmarks, scores)
        found = replace(found, landmarks=landmarks, scores=scores * shares)[shares > 0]
        corners = self.shape.boxes(found.landmarks).reshape(-1, 2, 2).cumsum(axis=1)
        corners = corners.clip(0, photo_size)
        boxes = np.hstack([corners[:, 0], corners[:, 1] - corners[:, 0]])
        inside = boxes[:, 2:].min(axis=1) > 0
        return Findings(self, evidence, found[inside], boxes[inside], truncated)

    def candidates(self, evidence: Sequence[Evidence], min_score: float) -> Instances:
        """The distinct candidates that are worth a second look, best first."""
        sources = [(i, j) for i, each in enumerate(evidence) for j in range(len(each.scores))]
        scores = np.concatenate([each.scores for each in evidence])
        landmarks = np.concatenate([each.landmarks for each in evidence])
        order = np.argsort(-scores)
        worthy = scores[order] >= self.scoring.rival_share * scores.max(initial=0)
        worthy[: self.scoring.always_looked_at] = True
        rows = order[worthy & (self.scoring.search_cap * scores[order] >= min_score)]
        searched = self.search.searched
        rows = rows[
            self.suppression.candidates(self.shape, searched, landmarks[rows], scores[rows])
        ]
        # Until the second look, each part is as plain as its object.
        plain = np.tile(scores[rows, None], self.shape.labelled)
        return Instances(
            np.array(sources, int).reshape(-1, 2)[rows],
            scores[rows],
            landmarks[rows],
            part_cues(plain, plain, 0 * plain, 0 * plain),
            np.ones(plain.shape),
            np.full(len(rows), np.nan),
        )

    def examine(
        self, basis: Basis, canvas: Canvas, found: Instances, min_score: float
    ) -> Instances:
        """The candidates after the second look, in any order."""
        if not (look := self.second_look) or not len(found.scores):
            return found

        def look_at(candidates: Instances, frames: Frames) -> Instances:
            return self._scored(candidates, look(basis, canvas, self.shape, frames))

        before = self.shape.frames(found.landmarks)
        first, (low, high) = look_at(found, before), self.scoring.retry_scores
        weak = np.flatnonzero((first.scores >= low) & (first.scores < high))
        if self.shape.aligned and weak.size:
            rows, turns = np.tile(weak, len(_RETRIES)), np.repeat(_RETRIES, len(weak))
            others = look_at(found[rows], replace(before[rows], axes=before.axes[rows] * turns))
            best = others.scores.reshape(-1, len(weak)).argmax(axis=0)
            other = others[best * len(weak) + np.arange(len(weak))]
            better = other.scores > first.scores[weak]
            for column, values in zip(vars(first).values(), vars(other).values(), strict=True):
                column[weak[better]] = values[better]
        after = self.shape.frames(first.landmarks)
        change = np.log(after.axes / before.axes + 1e-9)  # of size, and of angle
        moved = abs(change) + abs((after.centres - before.centres) / before.axes)
        again = moved > self.scoring.settled
        again &= self.scoring.first_look_cap * first.scores >= min_score
        if not again.any():
            return first
        axes = before.axes * np.exp(change.real.clip(-0.5, 0.5) + 1j * change.imag)
        looks = [
            look_at(found[again], Frames(after.centres, axes * nudge, after.mirrored)[again])
            for nudge in _NUDGES[: self.scoring.repeats]
        ]
        return Instances.join([first[~again], self._averaged([first[again], *looks])])

    def discounted(self, found: Instances, ranges: Sequence[Range]) -> Instances:
        """Lower the scores of what is likely a piece of something else, or has only the outline."""
        scoring, low = self.scoring, min((low for low, _ in ranges), default=1.0)
        least = max(min(low, scoring.detailed_px), low / scoring.size_margin)
        sizes = abs(self.shape.frames(found.landmarks).axes)
        factors = np.minimum(sizes / least, 1) ** scoring.size_power
        if self.part_visibility and self.shape.labelled > 1:
            seen = self.part_visibility(found.part_cues).mean(axis=1)
            factors *= np.interp(seen, [0, scoring.enough_seen], [scoring.none_seen, 1])
        return replace(found, scores=found.scores * factors)

    def _scored(self, candidates: Instances, seen: Refinement) -> Instances:
        # A geometric mean: the parts count for half, the body and the search for the rest.
        scores = np.sqrt(
            seen.peaks @ self._landmark_weights * np.sqrt(seen.body * candidates.scores)
        )
        return Instances(
            candidates.sources.copy(),
            np.minimum(scores, self.scoring.search_cap * candidates.scores),
            seen.landmarks,
            seen.part_cues,
            seen.spreads[:, : self.shape.labelled],
            seen.occluded,
        )

    def _averaged(self, looks: Sequence[Instances]) -> Instances:
        """Each look counts by its score, so a first one from a poor frame counts for little."""
        weights = np.array([look.scores for look in looks]) ** 4 + 1e-12
        weights /= weights.sum(axis=0)
        columns = list(zip(*(vars(look).values() for look in looks), strict=True))
        scores, *rest = (np.einsum("kn,kn...->n...", weights, column) for column in columns[1:])
        scores = np.minimum(scores, self.scoring.first_look_cap * looks[0].scores)
        return Instances(looks[0].sources, scores, *rest)

    @cached_property
    def _landmark_weights(self) -> Floats:
        labelled = np.arange(len(self.shape.mean)) < self.shape.labelled
        weights = np.where(labelled, 1, self.scoring.learned_part_weight)
        return weights / weights.sum()
