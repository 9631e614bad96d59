"""Non-maximum suppression: decides when two detections are of one object."""

from dataclasses import dataclass

import numpy as np

from partwise.arrays import Bools, Floats, Ints, Points
from partwise.geometry.shapes import ShapeModel
from partwise.recognisers.framework.suppression import (
    intersecting_pairs,
    nearby_pairs,
    suppress_pairs,
)


@dataclass(frozen=True)
class Suppression:
    """Limits for two detections of one class. Lengths are shares of the object's size."""

    part_distance: float = 0.18  # the mean distance between like parts
    # Boxes say little of aligned objects, which may be thin and lie aslant. One is a duplicate if
    # its centre is this near to the other's centre, and this near to one of the other's landmarks.
    centre_distance: float = 0.35
    landmark_distance: float = 0.13
    # For the rest, the boxes' intersection over union, before and after the second look.
    candidate_iou: float = 0.6
    same_iou: float = 0.7
    # A box that overlaps a better one this much, or lies this far inside it, is probably a second
    # reading of its object, but may be a neighbour. It keeps a share of its score, which puts it
    # under the usual thresholds, as in Soft-NMS (Bodla et al., 2017).
    iou: float = 0.45
    containment: float = 0.8
    runner_up_share: float = 0.45
    # A piece of a long object may look like a small one, and score higher than the whole. So a box
    # that holds another counts as if its score were this much greater.
    whole_bonus: float = 1.3
    # An object is dropped if this share of its parts lie this near to parts of better objects.
    borrowed_share: float = 0.6
    same_part: float = 0.05

    def candidates(
        self, shape: ShapeModel, searched: Ints, landmarks: Points, scores: Floats
    ) -> Ints:
        """The rows that stay, best first. Their places are rough, so more stay than later."""
        return self._suppress(shape, searched, landmarks, scores, final=False)

    def objects(self, shape: ShapeModel, searched: Ints, landmarks: Points, scores: Floats) -> Ints:
        """The rows that stay after the second look, best first."""
        kept = self._suppress(shape, searched, landmarks, scores, final=True)
        if len(kept) < 3 or shape.labelled < 3:
            return kept
        # In a crowd, the parts of several objects can happen to lie as one more object's would.
        parts = landmarks[kept, : shape.labelled].ravel()
        radii = np.repeat(self.same_part * abs(shape.frames(landmarks[kept]).axes), shape.labelled)
        first, second = nearby_pairs(parts, radii)
        taken = np.zeros(len(parts), bool)
        better = first // shape.labelled < second // shape.labelled
        taken[second[better & (abs(parts[first] - parts[second]) < radii[second])]] = True
        return kept[taken.reshape(len(kept), -1).mean(axis=1) < self.borrowed_share]

    def shares(
        self, shape: ShapeModel, searched: Ints, landmarks: Points, scores: Floats
    ) -> Floats:
        """(N,) the share of its score that each of the distinct objects keeps."""
        if shape.aligned or len(scores) < 2:
            return np.ones_like(scores)
        boxes, sizes = shape.boxes(landmarks), abs(shape.frames(landmarks).axes)
        (first, second, shared), areas = intersecting_pairs(boxes), boxes[:, 2:].prod(axis=1)
        same = self._alike(landmarks[:, searched], sizes, first, second)
        same |= shared > self.iou * (areas[first] + areas[second] - shared)
        nested = ~same & (shared > self.containment * np.minimum(areas[first], areas[second]))
        whole = nested & (areas[first] > areas[second])
        ranks, shares = scores.copy(), np.full_like(scores, self.runner_up_share)
        ranks[second[whole & (self.whole_bonus * scores[first] > scores[second])]] /= (
            self.whole_bonus
        )
        shares[suppress_pairs(first[same | nested], second[same | nested], ranks)] = 1
        return shares

    def _suppress(
        self, shape: ShapeModel, searched: Ints, landmarks: Points, scores: Floats, *, final: bool
    ) -> Ints:
        if len(scores) < 2:
            return np.arange(len(scores))
        frames, boxes = shape.frames(landmarks), shape.boxes(landmarks)
        first, second, shared = intersecting_pairs(boxes)
        same = self._alike(landmarks[:, searched], abs(frames.axes), first, second)
        if not shape.aligned:
            areas = boxes[:, 2:].prod(axis=1)
            iou = shared / (areas[first] + areas[second] - shared)
            same = iou > self.same_iou if final else same | (iou > self.candidate_iou)
        elif final:
            inner = frames[first].from_photo(frames.centres[second, None])
            on_body = abs(inner - shape.mean).min(axis=1) < self.landmark_distance
            same |= on_body & (abs(inner[:, 0]) < self.centre_distance)
        return suppress_pairs(first[same], second[same], scores)

    def _alike(self, parts: Points, sizes: Floats, first: Ints, second: Ints) -> Bools:
        distances = abs(parts[first] - parts[second]).mean(axis=1)
        return distances < self.part_distance * np.maximum(sizes[first], sizes[second])
