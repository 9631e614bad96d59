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
from partwise.recognisers.framework.canvas import Canvas, middle
from partwise.recognisers.parts.stage import Stage

# Lengths are shares of the object's size.
BLOB = 0.04  # the spread of a part's peak
_VOTERS = 96
_WINDOWS = 8.0, 30.0, 30.0  # in which each round seeks a peak, as multiples of its place's variance
_BATCH_PIXELS = 5 * 128**2  # few enough to stay in the cache


@dataclass(frozen=True, eq=False)
class Refinement(Rows):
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
    vote_covariance: (
        Floats  # (2L, 2L) the covariance of the votes' errors: x of each landmark, then y
    )
    peak_error: float = 0.005  # of a peak of height 1; its variance grows as height⁻³

    def __post_init__(self) -> None:
        landmarks = check_shapes(self, vote_covariance="X X")["X"] // 2
        if self.stage.ridge.n_classes != landmarks + 1:
            raise ValueError("the second look's outputs don't fit its parts")
        if not 64 <= self.object_px <= self.side <= 512 or self.side % 32:
            raise ValueError("the second look's size is out of range")
        if not 1e-4 < self.peak_error < 1:
            raise ValueError("the second look's peak error is out of range")

    def __call__(self, basis: Basis, canvas: Canvas, centres: Points, axes: Points) -> Refinement:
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
        return batches[0] if len(batches) == 1 else Refinement.join(batches)

    def _read(self, scores: Floats, votes: Floats, centres: Points, axes: Points) -> Refinement:
        count = len(self.vote_covariance) // 2
        heat = np.maximum(scores[..., :count].transpose(0, 3, 1, 2), 0, order="C")
        body = scores[..., count].clip(0, 1)
        voted, shown = self._vote(votes, body[:, ::2, ::2])
        places, variances = self._correct(voted, heat, _sharpened(heat, shown.shape[1]))

        profiles = self._gaussian_profiles(places, 2 * (BLOB / 2) ** 2)
        profiles /= profiles.sum(axis=3, keepdims=True)
        peaks = (profiles[:, 1, :, None] @ heat @ profiles[:, 0, ..., None])[..., 0, 0]
        # Halfway to the centre lies on the body, even where the parts lie on its outline.
        profiles = self._gaussian_profiles(
            (places + places.mean(axis=2, keepdims=True)) / 2, 2 * 0.06**2
        )
        area = profiles[:, 1].transpose(0, 2, 1) @ profiles[:, 0]
        return Refinement(
            centres[:, None] + axes[:, None] * (places[:, 0] + 1j * places[:, 1]),
            peaks.clip(0, 1),
            shown.clip(0, 1),
            abs(axes)[:, None] * np.sqrt(variances),
            (area * body).sum(axis=(1, 2)) / area.sum(axis=(1, 2)),
        )

    def _vote(self, cast: Floats, body: Floats) -> tuple[Floats, Floats]:
        """What most of the body agrees on: (N, 2, L) places, and (N, K) how far each part shows."""
        count, places = len(body), len(self.vote_covariance)
        weights = (body**2 * self._central).reshape(count, -1) + 1e-12
        voters = (-weights).argpartition(_VOTERS, axis=1)[:, :_VOTERS]
        chosen = np.arange(count)[:, None], voters
        cast, weights = cast.reshape(*weights.shape, -1)[chosen], weights[chosen][:, None]
        votes = cast[..., :places] + self._homes[voters]
        shares = weights = weights / weights.sum(axis=2, keepdims=True)
        for _ in range(2):  # mean shift, so that two readings of the view are not averaged
            apart = ((votes - shares @ votes) ** 2).sum(axis=2, keepdims=True)
            shares = weights * np.exp(apart / (-1.5 * (weights @ apart) - 1e-9)).mT
            shares /= shares.sum(axis=2, keepdims=True)
        return (shares @ votes).reshape(count, 2, -1), (shares @ cast[..., places:])[:, 0]

    def _correct(self, voted: Floats, heat: Floats, mass: Floats) -> tuple[Floats, Floats]:
        """Kalman updates of (N, 2, L) places by their peaks. Also each peak's (N, L) variance.

        A peak is chosen in `heat`, and placed at the centre of `mass` about it. After the first
        round, it is sought where the other parts alone would put it.
        """
        count, landmarks = heat.shape[:2]
        expected, prior_variance = voted, self.vote_covariance.diagonal().reshape(2, -1)
        each = np.arange(count)[:, None], np.arange(landmarks)
        heights = heat.reshape(count, landmarks, -1)
        for turn, window in enumerate(_WINDOWS, start=1):
            profiles = self._gaussian_profiles(
                expected, window * prior_variance[..., None] + 2 * BLOB**2
            )
            favoured = profiles[:, 1, ..., None] * profiles[:, 0, :, None] * heat
            best = favoured.reshape(heights.shape).argmax(axis=2)
            variances = self.peak_error**2 / heights[*each, best].clip(1e-2, 1) ** 3
            peaks = self._places[best].mT
            for _ in range(3 if turn == len(_WINDOWS) else 1):
                peaks = self._centre_of_mass(mass, peaks)
            noise = np.concatenate([variances, variances], axis=1)
            precision = np.linalg.inv(self.vote_covariance + noise[..., None] * self._identity)
            pull = (precision @ (peaks - voted).reshape(count, -1, 1))[..., 0]
            alone = 1 / precision.diagonal(axis1=1, axis2=2)
            expected = peaks - (pull * alone).reshape(voted.shape)
            prior_variance = np.maximum(alone - noise, 0).reshape(voted.shape)
        places = voted + (pull @ self.vote_covariance).reshape(voted.shape)
        return places, np.minimum(variances, 0.1**2)

    def _centre_of_mass(self, mass: Floats, near: Floats) -> Floats:
        profiles = self._gaussian_profiles(near, 2 * (1.5 * BLOB) ** 2)
        across, down = profiles[:, 0, :, None], profiles[:, 1, :, None]
        by_column, by_row = down @ mass, across @ mass.mT
        across *= by_column  # these two are views of the profiles
        down *= by_row
        return profiles @ self._cells / profiles.sum(axis=3)

    def _gaussian_profiles(self, places: Floats, width: Floats | float) -> Floats:
        """The (N, 2, L, side) factors, across and down, of Gaussians about (N, 2, L) places."""
        inside = np.minimum(np.maximum(places, self._cells[0]), self._cells[-1])
        return np.exp(np.maximum(np.square(self._cells - inside[..., None]) / -width, -20))

    @cached_property
    def _cells(self) -> Floats:
        """The cells' centres along either side of a crop, in the object's frame."""
        pixels = np.arange(0, self.side, self.stage.stride) - middle(self.side).real
        return (pixels / self.object_px).astype(np.float32)

    @cached_property
    def _places(self) -> Floats:
        """(h × w, 2) x and y of each cell."""
        return np.stack(np.meshgrid(self._cells, self._cells), axis=2).reshape(-1, 2)

    @cached_property
    def _homes(self) -> Floats:
        """(voters, 2L) where each voter is, laid out as its votes are."""
        grid = self._places.reshape(len(self._cells), -1, 2)[::2, ::2]
        return grid.reshape(-1, 2).repeat(len(self.vote_covariance) // 2, axis=1)

    @cached_property
    def _identity(self) -> Floats:
        return np.eye(len(self.vote_covariance), dtype=np.float32)

    @cached_property
    def _central(self) -> Floats:
        """Favours the object in the middle of the crop over its neighbours."""
        cells = self._cells[::2]
        return np.exp(-(cells**2 + cells[:, None] ** 2) / (2 * 0.4**2))


def _sharpened(heat: Floats, labelled: int) -> Floats:
    """(N, L, h, w) maps in which two parts that lie close each keep the cells where they lead."""
    mass = heat.copy()
    mass[:, :labelled] *= heat[:, :labelled]
    mass[:, :labelled] /= heat[:, :labelled].max(axis=1, keepdims=True, initial=1e-6)
    mass *= mass
    mass *= heat
    mass += 1e-12
    return mass
