"""The last look of the `finetuned` preset: a network's opinion, fused with the closed form's."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from partwise.arrays import Floats, Points, Rows, logistic
from partwise.cores import even_batches, side_by_side
from partwise.geometry.shapes import ShapeModel
from partwise.recognisers.framework.canvas import Canvas
from partwise.recognisers.parts.network import STRIDE, Network
from partwise.recognisers.parts.second_look import cell_centres, crop_frames

_BATCH_PIXELS = 3 * 160**2


@dataclass(frozen=True, eq=False)
class Opinion(Rows):
    """What the network saw of N objects."""

    landmarks: Points  # (N, L) in the photo
    true: Floats  # (N,) the chance that there is an object, and that it was framed rightly

    @property
    def rejection(self) -> Floats:
        """(N,) from 0 at even odds or better, to 1. Mild doubt is usual for hard, true objects."""
        return np.maximum(1 - 2 * self.true, 0)


@dataclass(frozen=True, eq=False)
class NetworkLook:
    """Places landmarks again, in crops cut where the second look put them.

    Lengths are shares of the object's size.
    """

    network: Network
    side: int  # of the crop
    object_px: float
    trust: float = 0.7  # the weight of the network's place, against the closed form's
    veto: float = 0.0  # the share of its score that an object loses if it is rejected outright
    reach: float = 0.1  # the spread of the prior about the closed form's place
    window: float = 0.05  # of the Gaussian under which a peak's centre is taken
    least_score: float = 0.2  # weaker objects aren't looked at, and count as rejected

    def __post_init__(self) -> None:
        if not 16 <= self.object_px <= self.side <= 512 or self.side % 16:
            raise ValueError("the network's crop is out of range")
        shares = self.trust, self.veto, self.reach, self.window
        if not all(0 <= share <= 1 for share in shares) or min(self.reach, self.window) < 1e-3:
            raise ValueError("the network's settings are out of range")

    def __call__(
        self, canvas: Canvas, shape: ShapeModel, landmarks: Points, scores: Floats
    ) -> Opinion:
        """Look at N objects, whose (N, L) `landmarks` and (N,) `scores` the closed form gave."""
        opinion = Opinion(landmarks.copy(), np.zeros_like(scores))

        def look(rows: np.ndarray) -> None:
            frames = shape.frames(landmarks[rows])
            logits, whole = self.network(crop_frames(canvas, frames, self.object_px, self.side))
            expected = frames.from_photo(shape.exchange_sides(landmarks[rows], frames.mirrored))
            places = frames.to_photo(self._peaks(logits, expected))
            opinion.landmarks[rows] = shape.exchange_sides(places, frames.mirrored)
            opinion.true[rows] = logistic(whole)

        worthy = np.flatnonzero(scores >= self.least_score)
        batches = even_batches(len(worthy), max(1, _BATCH_PIXELS // self.side**2))
        side_by_side(look, [worthy[batch] for batch in batches])
        return opinion

    def fuse(self, opinion: Opinion, landmarks: Points, scores: Floats) -> tuple[Points, Floats]:
        """The closed form's landmarks and scores, moved towards the network's."""
        moved = landmarks + self.trust * (opinion.landmarks - landmarks)
        return moved, scores * (1 - self.veto * opinion.rejection)

    def _peaks(self, logits: Floats, expected: Points) -> Points:
        """The (N, L) centres of the peaks in (N, L, h, w) maps that lie near where `expected`."""
        chances = np.exp(np.maximum(logits - logits.max(axis=(2, 3), keepdims=True), -20))
        favoured = chances * self._gaussians(expected, self.reach)
        cells = self._cells
        rows, columns = np.divmod(favoured.reshape(*expected.shape, -1).argmax(axis=2), len(cells))
        places = cells[columns] + 1j * cells[rows]
        for _ in range(3):  # mean shift
            near = chances * self._gaussians(places, self.window)
            moments = near.sum(axis=2) @ cells + 1j * (near.sum(axis=3) @ cells)
            places = moments / near.sum(axis=(2, 3))
        return places

    def _gaussians(self, places: Points, spread: float) -> Floats:
        """(N, L, h, w) about (N, L) places."""
        apart = self._cells - np.stack([places.real, places.imag], dtype=np.float32)[..., None]
        across, down = np.exp(np.maximum(apart**2 / (-2 * spread**2), -30))
        return down[..., None] * across[..., None, :]

    @cached_property
    def _cells(self) -> Floats:
        return cell_centres(self.object_px, self.side, STRIDE)
