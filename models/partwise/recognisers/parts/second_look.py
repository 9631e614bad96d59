"""The second look: each candidate cropped to a standard size and angle, and its parts placed.

Every location on the object votes for where all parts lie, which places even the hidden ones.
Each part's own peak then corrects the votes, as far as its strength warrants, and through the
covariance of the training shapes it corrects the other parts too.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from partwise.arrays import Floats, Pixels, Points, Rows, check_shapes, to_points, to_xy
from partwise.bases import Basis
from partwise.cores import even_batches, side_by_side
from partwise.geometry.frames import Frames
from partwise.geometry.shapes import ShapeModel
from partwise.recognisers.base import Checkpoint
from partwise.recognisers.framework.canvas import Canvas, middle
from partwise.recognisers.parts.stage import Stage

_BATCH_PIXELS = 5 * 128**2  # that go through the stage together: few enough to stay in the cache
_DECODED_SCORES = 2**18  # that are decoded together: enough to spread the cost of NumPy's calls
# Peaks are scored exactly this near to their usual places: a share of the object's size for the
# frame's error, plus so many standard errors of the votes. Farther ones are mostly a neighbour's.
_LEAST_REACH, _REACH_SPREADS = 0.2, 4
# The columns of `Refinement.part_cues`.
PART_CUES = "peak", "log_peak", "mean_peak", "voted_visible", "occlusion", "correction"


@dataclass(frozen=True, eq=False)
class Refinement(Rows):
    """What one look saw of N candidates, in the photo."""

    landmarks: Points  # (N, L)
    peaks: Floats  # (N, L) each landmark's score where it was placed
    spreads: Floats  # (N, L) the standard error of each place, in pixels
    part_cues: (
        Floats  # (N, K, cues) what tells whether a labelled part shows, and is rightly placed
    )
    body: Floats  # (N,) how far the area about the landmarks looks like the object
    occluded: Floats  # (N,) the share of that area that something covers; NaN if not learned


@dataclass(frozen=True)
class Decoding:
    """How the maps of a crop become places. Lengths are shares of the object's size."""

    peak_spread: float = 0.04  # the standard deviation of a part's peak
    peak_error: float = 0.004  # of the place of a peak of height 1; its variance grows as height⁻³
    body_spread: float = 0.06  # of the Gaussians under which the body's score is read
    voters: int = 96  # how many of the likeliest cells of the body vote
    voter_spread: float = 0.4  # of the Gaussian that favours voters near the crop's middle
    # How fast a voter loses weight as the centre that it votes for leaves the candidate's: 1 / 2σ².
    # This is what keeps a touching neighbour's body from voting.
    ownership: float = 20.0
    # The window in which each round seeks a peak, as a multiple of its place's variance.
    windows: tuple[float, ...] = (14.0, 45.0, 45.0)

    def __post_init__(self) -> None:
        spreads = self.peak_spread, self.peak_error, self.body_spread, self.voter_spread
        if not (all(1e-4 < spread <= 1 for spread in spreads) and 1 <= len(self.windows) <= 8):
            raise ValueError("the second look's settings are out of range")


@dataclass(frozen=True, eq=False)
class SecondLook:
    """Places the landmarks of candidates.

    The stage scores L landmarks, the body and perhaps occlusion. It votes L offsets in x, L in y,
    and whether each of the K labelled parts is visible.
    """

    stage: Stage
    side: int  # of the crop
    object_px: float
    vote_covariance: Floats  # (2L, 2L) of the votes' errors: x of each landmark, then y
    decoding: Decoding = Decoding()

    def __post_init__(self) -> None:
        landmarks = check_shapes(self, vote_covariance="X X")["X"] // 2
        if self.stage.ridge.n_classes - landmarks not in (1, 2):
            raise ValueError("the second look's outputs don't fit its parts")
        if not 32 <= self.object_px <= self.side <= 512 or self.side % 32:
            raise ValueError("the second look's size is out of range")

    def __call__(
        self, basis: Basis, canvas: Canvas, shape: ShapeModel, frames: Frames
    ) -> Refinement:
        """Look at the objects in N frames."""

        def look(rows: slice) -> Refinement:
            crops = crop_frames(canvas, frames[rows], self.object_px, self.side)
            return self.read(basis, crops, shape, frames[rows], canvas.checkpoint)

        scores_a_crop = len(self._places) * self.stage.ridge.n_classes
        most = self._batch * max(1, _DECODED_SCORES // (self._batch * scores_a_crop))
        batches = side_by_side(look, even_batches(len(frames.axes), most))
        return batches[0] if len(batches) == 1 else Refinement.join(batches)

    def read(
        self,
        basis: Basis,
        crops: Pixels,
        shape: ShapeModel,
        frames: Frames,
        checkpoint: Checkpoint | None = None,
    ) -> Refinement:
        """Look at (N, side, side, 3) crops that were cut at `frames`."""
        batches, sought = [], self._within_reach(shape.mean)
        for start in range(0, len(crops), self._batch):
            if checkpoint and start:
                checkpoint()
            maps = basis.maps(crops[start : start + self._batch])
            batches.append(self.stage(maps, sought=sought))
        scores, votes = map(np.concatenate, zip(*batches, strict=True))
        return self.decode(scores, votes, shape, frames)

    def decode(
        self, scores: Floats, votes: Floats, shape: ShapeModel, frames: Frames
    ) -> Refinement:
        """What the stage's (N, h, w, outputs) scores and (N, h', w', V) votes say of N crops."""
        count, labelled, step = len(shape.mean), shape.labelled, self.stage.vote_step
        maps = scores.transpose(0, 3, 1, 2).clip(0, np.inf, order="C")
        heat, body, occlusion = maps[:, :count], maps[:, count].clip(0, 1), maps[:, count + 1 :]
        voted, visible = self._vote(votes, body[:, ::step, ::step], shape.mean.mean())
        places, variances = self._correct(voted, heat, _sharpened(heat, labelled))

        at_parts = self._gaussian_profiles(places, self.decoding.peak_spread**2 / 2)
        at_parts /= (at_parts @ self._ones)[..., None]
        peaks = np.minimum(_read_at(heat, at_parts), 1)
        # Halfway to the centre lies on the body, even where the parts lie on its outline.
        halfway = (places + places.sum(axis=2, keepdims=True) / count) / 2
        on_body = self._gaussian_profiles(halfway, 2 * self.decoding.body_spread**2)
        area = (on_body[:, 1].mT @ on_body[:, 0]).reshape(len(maps), -1)
        area /= area.sum(axis=1, keepdims=True)
        if occlusion.size:
            covered = np.minimum(_read_at(occlusion, at_parts), 1)
            inner = np.vecdot(area, occlusion.clip(0, 1).reshape(area.shape))
            occluded = (inner + covered.sum(axis=1) / count) / 2
        else:
            covered, occluded = np.zeros_like(peaks), np.full(len(maps), np.nan)
        corrections = (places - voted)[..., :labelled]
        cues = part_cues(
            peaks[:, :labelled],
            visible.clip(0, 1),
            covered[:, :labelled],
            np.hypot(corrections[:, 0], corrections[:, 1]),
        )
        exchanged = partial(shape.exchange_sides, mirrored=frames.mirrored)
        return Refinement(
            exchanged(frames.to_photo(places[:, 0] + 1j * places[:, 1])),
            exchanged(peaks),
            exchanged(abs(frames.axes)[:, None] * np.sqrt(variances)),
            exchanged(cues),
            np.vecdot(area, body.reshape(area.shape)),
            occluded,
        )

    def _within_reach(self, landmarks: Points) -> Floats:
        """(L, h, w): 1 where each landmark's peak may be, given its (L,) usual places, else 0."""
        variances = self.vote_covariance.diagonal().reshape(2, -1, 1)
        reach = _LEAST_REACH + _REACH_SPREADS * np.sqrt(variances)
        across, down = ((self._cells - to_xy(landmarks).T[..., None]) / reach) ** 2
        return (across[:, None] < 1 - down[..., None]).astype(np.float32)

    def _vote(self, outputs: Floats, body: Floats, centroid: complex) -> tuple[Floats, Floats]:
        """The mode of the body's votes: (N, 2, L) places, and (N, K) how visible each part is."""
        count, places = len(body), len(self.vote_covariance)
        outputs = outputs.reshape(count, len(self._voter_places), -1)
        astray = abs(to_points(outputs @ self._mean_vote + self._voter_places) - centroid) ** 2
        weights = (body**2 * self._centre_prior).reshape(count, -1)
        weights = weights * np.exp(-np.minimum(self.decoding.ownership * astray, 20)) + 1e-12
        most = min(self.decoding.voters, weights.shape[1] - 1)
        voters = (-weights).argpartition(most, axis=1)[:, :most]
        chosen = np.arange(count)[:, None], voters
        outputs, weights = outputs[chosen], weights[chosen][:, None]
        votes = outputs[..., :places] + self._voter_places.take(voters, 0).repeat(places // 2, 2)
        shares = weights = weights / weights.sum(axis=2, keepdims=True)
        for _ in range(2):  # mean shift, so that two interpretations of the view are not averaged
            offsets = votes - shares @ votes
            apart = np.einsum("nvx,nvx->nv", offsets, offsets)[:, None]
            shares = weights * np.exp(apart / (-1.5 * (weights @ apart.mT) - 1e-9))
            shares /= shares.sum(axis=2, keepdims=True)
        return (shares @ votes).reshape(count, 2, -1), (shares @ outputs)[:, 0, places:]

    def _correct(self, voted: Floats, heat: Floats, mass: Floats) -> tuple[Floats, Floats]:
        """Kalman updates of (N, 2, L) places by their peaks. Also each peak's (N, L) variance.

        A peak is chosen in `heat`, and placed at the centre of `mass` about it. After the first
        round, it is sought where the other parts alone would put it.
        """
        decoding, (count, landmarks) = self.decoding, heat.shape[:2]
        expected, prior_variance = voted, self.vote_covariance.diagonal().reshape(2, -1)
        each = np.arange(count)[:, None], np.arange(landmarks)
        heights = heat.reshape(count, landmarks, -1)
        for turn, window in enumerate(decoding.windows, start=1):
            widths = window * prior_variance[..., None] + 2 * decoding.peak_spread**2
            profiles = self._gaussian_profiles(expected, widths)
            favoured = heat * profiles[:, 0, :, None]
            favoured *= profiles[:, 1, ..., None]
            best = favoured.reshape(heights.shape).argmax(axis=2)
            variances = decoding.peak_error**2 / heights[*each, best].clip(1e-2, 1) ** 3
            noise = np.concatenate([variances, variances], axis=1)
            covariance = self.vote_covariance + noise[..., None] * self._identity
            peaks = self._centre_of_mass(mass, self._cell_windows.take(best, 0).swapaxes(1, 2))
            if turn < len(decoding.windows):
                precision = np.linalg.inv(covariance)
                pull = (precision @ (peaks - voted).reshape(count, -1, 1))[..., 0]
                alone = 1 / precision.diagonal(axis1=1, axis2=2)
                expected = peaks - (pull * alone).reshape(voted.shape)
                prior_variance = np.maximum(alone - noise, 0).reshape(voted.shape)
        for _ in range(2):
            peaks = self._centre_of_mass(mass, self._peak_windows(peaks))
        pull = np.linalg.solve(covariance, (peaks - voted).reshape(count, -1, 1))
        # A product for each crop, so that how crops are batched changes no digit of the answer.
        places = voted + (self.vote_covariance @ pull).reshape(voted.shape)
        return places, np.minimum(variances, 0.1**2)

    def _centre_of_mass(self, mass: Floats, profiles: Floats) -> Floats:
        """The (N, 2, L) centres of (N, L, h, w) maps under `profiles`, which are overwritten."""
        across, down = profiles[:, 0, :, None], profiles[:, 1, :, None]
        by_column, by_row = down @ mass, across @ mass.mT
        across *= by_column
        down *= by_row
        return (profiles @ self._cells) / (profiles @ self._ones)

    def _peak_windows(self, places: Floats) -> Floats:
        return self._gaussian_profiles(places, 2 * (1.5 * self.decoding.peak_spread) ** 2)

    def _gaussian_profiles(self, places: Floats, width: Floats | float) -> Floats:
        """The (N, 2, L, side) factors, across and down, of Gaussians about (N, 2, L) places."""
        exponents = self._cells - places.clip(self._cells[0], self._cells[-1])[..., None]
        exponents *= exponents
        exponents /= -width
        return np.exp(exponents.clip(-20, 0, out=exponents), out=exponents)

    @property
    def _batch(self) -> int:
        return max(1, _BATCH_PIXELS // self.side**2)

    @cached_property
    def _cells(self) -> Floats:
        return cell_centres(self.object_px, self.side, self.stage.stride)

    @cached_property
    def _places(self) -> Floats:
        """(h × w, 2) x and y of each cell."""
        return np.stack(np.meshgrid(self._cells, self._cells), axis=2).reshape(-1, 2)

    @cached_property
    def _cell_windows(self) -> Floats:
        """(h × w, 2, side) the profiles of the window about a peak in each cell."""
        return self._peak_windows(self._places)

    @cached_property
    def _voter_places(self) -> Floats:
        """(voters, 2) x and y of each voter."""
        step = self.stage.vote_step
        return self._places.reshape(len(self._cells), -1, 2)[::step, ::step].reshape(-1, 2)

    @cached_property
    def _mean_vote(self) -> Floats:
        """The (V, 2) matrix that averages a voter's offsets in x, and those in y."""
        landmarks = len(self.vote_covariance) // 2
        axes = np.arange(self.stage.votes.shape[1])[:, None] // landmarks
        return np.float32(1 / landmarks) * (axes == [0, 1])

    @cached_property
    def _ones(self) -> Floats:
        """A product with these sums a profile, in a fraction of the time that `sum` takes."""
        return np.ones_like(self._cells)

    @cached_property
    def _identity(self) -> Floats:
        return np.eye(len(self.vote_covariance), dtype=np.float32)

    @cached_property
    def _centre_prior(self) -> Floats:
        """Favours the object in the middle of the crop over its neighbours."""
        cells = self._cells[:: self.stage.vote_step]
        return np.exp(-(cells**2 + cells[:, None] ** 2) / (2 * self.decoding.voter_spread**2))


def crop_frames(canvas: Canvas, frames: Frames, object_px: float, side: int) -> Pixels:
    """(N, side, side, 3) crops in which each frame is upright, central and `object_px` long."""
    origins = frames.to_photo(np.array([[-middle(side) / object_px]]))[:, 0]
    steps = frames.matrices() / object_px
    return np.stack([canvas.cut(*pair, side, side) for pair in zip(origins, steps, strict=True)])


def cell_centres(object_px: float, side: int, stride: int) -> Floats:
    """The cells' centres along either side of such a crop, in the object's frame."""
    pixels = np.arange(0, side, stride) - middle(side).real
    return (pixels / object_px).astype(np.float32)


def part_cues(peaks: Floats, visible: Floats, occlusion: Floats, corrections: Floats) -> Floats:
    """(N, K, cues) from four (N, K) arrays; `corrections` is how far each peak moved its votes."""
    cues = np.empty((len(PART_CUES), *peaks.shape), peaks.dtype)
    mean = peaks.sum(axis=1, keepdims=True) / max(peaks.shape[1], 1)
    cues[0], cues[1], cues[2] = peaks, np.log(peaks + 0.05), mean
    cues[3:] = visible, occlusion, corrections
    return cues.transpose(1, 2, 0)


def _read_at(maps: Floats, profiles: Floats) -> Floats:
    """The (N, L) sums of (N, L or 1, h, w) maps under (N, 2, L, side) separable weights."""
    return (profiles[:, 1, :, None] @ maps @ profiles[:, 0, ..., None])[..., 0, 0]


def _sharpened(heat: Floats, labelled: int) -> Floats:
    """(N, L, h, w) maps in which two parts that lie close each keep the cells where they lead."""
    mass = heat.copy()
    mass[:, :labelled] *= heat[:, :labelled]
    mass[:, :labelled] /= heat[:, :labelled].max(axis=1, keepdims=True, initial=1e-6)
    mass *= mass
    mass *= heat
    mass += 1e-12
    return mass
