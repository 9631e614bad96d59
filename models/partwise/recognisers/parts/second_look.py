"""The second look: each candidate cropped to a standard size and angle, and its parts placed.

Every location on the object votes for where all parts lie, which places even the hidden ones.
Each part's own peak then corrects the votes, as far as its strength warrants, and through the
covariance of the training shapes it corrects the other parts too.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from partwise.arrays import Floats, Points, Rows, check_shapes
from partwise.bases import Basis
from partwise.recognisers.canvas import Canvas, middle
from partwise.recognisers.parts.stage import Stage

# Lengths are shares of the object's size.
BLOB = 0.04  # the spread of a part's peak
_VOTERS = 96
_WINDOWS = 8.0, 30.0, 30.0  # in which each round seeks a peak, as multiples of its place's variance
_BATCH_PIXELS = 5 * 128**2  # few enough to stay in the cache


@dataclass(frozen=True, eq=False)
class Sightings(Rows):
    """What one look saw of N candidates."""

    landmarks: Points  # (N, L) in the photo
    peaks: Floats  # (N, L) each landmark's score where it was placed
    shown: Floats  # (N, K) how far each labelled part looks uncovered
    spreads: Floats  # (N, L) the standard error of each place, in the photo's pixels
    body: Floats  # (N,) how far the area about the landmarks looks like the object


@dataclass(frozen=True, eq=False)
class SecondLook:
    """The stage scores L landmarks and the body, and votes L offsets in x, L in y, K shown."""

    stage: Stage
    side: int  # of the crop
    object_px: float
    doubt: Floats  # (2L, 2L) the covariance of the votes' errors: x of each landmark, then y
    peak_error: float = 0.005  # of a peak of height 1; its variance grows as height⁻³

    def __post_init__(self) -> None:
        landmarks = check_shapes(self, doubt="X X")["X"] // 2
        if self.stage.ridge.n_classes != landmarks + 1:
            raise ValueError("the second look's outputs don't fit its parts")
        if not 64 <= self.object_px <= self.side <= 512 or self.side % 32:
            raise ValueError("the second look's size is out of range")
        if not 1e-4 < self.peak_error < 1:
            raise ValueError("the second look's peak error is out of range")

    def __call__(self, basis: Basis, canvas: Canvas, centres: Points, axes: Points) -> Sightings:
        """Look at the objects in (N,) frames."""
        batches, batch = [], max(1, _BATCH_PIXELS // self.side**2)
        for start in range(0, len(centres), batch):
            frames = centres[start : start + batch], axes[start : start + batch]
            crops = [
                canvas.crop(centre, axis / self.object_px, self.side)
                for centre, axis in zip(*frames, strict=True)
            ]
            scores, votes = self.stage(basis.maps(np.stack(crops)))
            batches.append(self._read(scores, votes, *frames))
        return batches[0] if len(batches) == 1 else Sightings.join(batches)

    def _read(self, scores: Floats, votes: Floats, centres: Points, axes: Points) -> Sightings:
        count = len(self.doubt) // 2
        heat = np.maximum(scores[..., :count].transpose(0, 3, 1, 2), 0, order="C")
        body = scores[..., count].clip(0, 1)
        voted, shown = self._vote(votes, body[:, ::2, ::2])
        places, variances = self._correct(voted, heat, _sharpened(heat, shown.shape[1]))

        across, down = self._bells(places, 2 * (BLOB / 2) ** 2)
        across, down = (bell / bell.sum(axis=2, keepdims=True) for bell in (across, down))
        peaks = (down[:, :, None] @ heat @ across[..., None])[..., 0, 0]
        # Halfway to the centre lies on the body, even where the parts lie on its outline.
        across, down = self._bells((places + places.mean(axis=2, keepdims=True)) / 2, 2 * 0.06**2)
        area = down.transpose(0, 2, 1) @ across
        return Sightings(
            centres[:, None] + axes[:, None] * (places[:, 0] + 1j * places[:, 1]),
            peaks.clip(0, 1),
            shown.clip(0, 1),
            abs(axes)[:, None] * np.sqrt(variances),
            (area * body).sum(axis=(1, 2)) / area.sum(axis=(1, 2)),
        )

    def _vote(self, cast: Floats, body: Floats) -> tuple[Floats, Floats]:
        """What most of the body agrees on: (N, 2, L) places, and (N, K) how far each part shows."""
        count, side = body.shape[:2]
        weights = (body**2 * self._central).reshape(count, -1) + 1e-12
        voters = np.argpartition(-weights, _VOTERS, axis=1)[:, :_VOTERS]
        each = np.arange(count)[:, None]
        weights, rows, columns = weights[each, voters], voters // side, voters % side
        homes = np.stack([self._cells[2 * columns], self._cells[2 * rows]], axis=2)
        offsets, shown = np.split(cast[each, rows, columns], [len(self.doubt)], axis=2)
        votes = offsets.reshape(count, _VOTERS, 2, -1) + homes[..., None]
        votes, agreed = votes.reshape(count, _VOTERS, -1), weights
        for _ in range(2):  # mean shift, so that two readings of the view are not averaged
            mean = agreed[:, None] @ votes / agreed.sum(axis=1)[:, None, None]
            apart = ((votes - mean) ** 2).sum(axis=2)
            usual = (weights * apart).sum(axis=1, keepdims=True) / weights.sum(axis=1)[:, None]
            agreed = weights * np.exp(-apart / (1.5 * usual + 1e-9))
        shares = (agreed / agreed.sum(axis=1, keepdims=True))[:, None]
        return (shares @ votes).reshape(count, 2, -1), (shares @ shown)[:, 0]

    def _correct(self, voted: Floats, heat: Floats, mass: Floats) -> tuple[Floats, Floats]:
        """Kalman updates of (N, 2, L) places by their peaks. Also each peak's (N, L) variance.

        A peak is chosen in `heat`, and placed at the centre of `mass` about it. After the first
        round, it is sought where the other parts alone would put it.
        """
        count, landmarks, side = heat.shape[:3]
        expected, leeway = voted, np.diag(self.doubt).reshape(2, -1)
        each = np.arange(count)[:, None], np.arange(landmarks)
        for turn, window in enumerate(_WINDOWS, start=1):
            across, down = self._bells(expected, window * leeway[..., None] + 2 * BLOB**2)
            best = (heat * down[..., None] * across[:, :, None]).reshape(count, landmarks, -1)
            rows, columns = np.divmod(best.argmax(axis=2), side)
            variances = self.peak_error**2 / heat[*each, rows, columns].clip(1e-2, 1) ** 3
            peaks = np.stack([self._cells[columns], self._cells[rows]], axis=1)
            for _ in range(3 if turn == len(_WINDOWS) else 1):
                peaks = self._centre_of_mass(mass, peaks)
            noise = np.tile(variances, 2)
            precision = np.linalg.inv(self.doubt + noise[..., None] * self._identity)
            pull = (precision @ (peaks - voted).reshape(count, -1, 1))[..., 0]
            alone = 1 / precision.diagonal(axis1=1, axis2=2)
            expected = peaks - (pull * alone).reshape(voted.shape)
            leeway = np.maximum(alone - noise, 0).reshape(voted.shape)
        places = voted + (pull @ self.doubt).reshape(voted.shape)
        return places, np.minimum(variances, 0.1**2)

    def _centre_of_mass(self, mass: Floats, near: Floats) -> Floats:
        across, down = self._bells(near, 2 * (1.5 * BLOB) ** 2)
        by_column = (down[:, :, None] @ mass)[:, :, 0] * across
        by_row = (mass @ across[..., None])[..., 0] * down
        profiles = np.stack([by_column, by_row], axis=1)
        return profiles @ self._cells / profiles.sum(axis=3)

    def _bells(self, places: Floats, width: Floats | float) -> tuple[Floats, Floats]:
        """(N, L, w) and (N, L, h) factors of a Gaussian about each of (N, 2, L) places."""
        inside = places.clip(self._cells[0], self._cells[-1])[..., None]
        bells = np.exp(np.maximum(-((self._cells - inside) ** 2) / width, -20))
        return bells[:, 0], bells[:, 1]

    @cached_property
    def _cells(self) -> Floats:
        """The cells' centres along either side of a crop, in the object's frame."""
        pixels = np.arange(0, self.side, self.stage.stride) - middle(self.side).real
        return (pixels / self.object_px).astype(np.float32)

    @cached_property
    def _identity(self) -> Floats:
        return np.eye(len(self.doubt), dtype=np.float32)

    @cached_property
    def _central(self) -> Floats:
        """Favours the object in the middle of the crop over its neighbours."""
        cells = self._cells[::2]
        return np.exp(-(cells**2 + cells[:, None] ** 2) / (2 * 0.4**2))


def _sharpened(heat: Floats, labelled: int) -> Floats:
    """(N, L, h, w) maps in which two parts that lie close each keep the cells where they lead."""
    leading = heat.copy()
    leading[:, :labelled] **= 2
    leading[:, :labelled] /= heat[:, :labelled].max(axis=1, keepdims=True, initial=1e-6)
    return heat * leading * leading + 1e-12
