"""The shared discriminant filter: one mixture α of a basis's n settings, for all m outputs.

With f(x) = Σ_k α_k φ_k(x), α maximises J: the summed squared distances between the outputs of
different classes, over those within classes. J = αᵀBα / αᵀWα, so α is the top generalized
eigenvector of (B, W).
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from partwise.arrays import Floats, Ints, Pixels
from partwise.bases.bank import FilterBank
from partwise.bases.base import Basis
from partwise.bases.combined import Combined
from partwise.bases.sampling import describe

RIDGE = 0.1  # the best of 0.001 to 3 on held-out patches of real parts
_BATCH = 64


@dataclass(frozen=True, eq=False)
class PairScatter:
    """Σ (φ_k(x) − φ_k(y))·(φ_l(x) − φ_l(y)) over pairs of samples, as (n, n) matrices."""

    between: Floats  # B: the pairs from different classes
    within: Floats  # W: the pairs from one class

    @classmethod
    def of(cls, outputs: Floats, classes: Ints, *, balanced: bool = False) -> "PairScatter":
        """From (S, n, m) outputs and (S,) classes, through each class's sums and second moments.

        `balanced` weights a sample by one over its class's size, so that every class counts alike.
        """
        centred = outputs - outputs.mean(axis=0, dtype=np.float64)
        counts, sums, moments = [], [], []
        for label in np.unique(classes):
            members = centred[classes == label]
            weight = 1 / len(members) if balanced else 1
            counts.append(weight * len(members))
            sums.append(weight * members.sum(axis=0))
            moments.append(weight * np.tensordot(members, members, axes=((0, 2), (0, 2))))

        def over_pairs(count: float, total: Floats, moment: Floats) -> Floats:
            return count * moment - total @ total.T

        within = np.sum(list(map(over_pairs, counts, sums, moments)), axis=0)
        every = over_pairs(sum(counts), np.sum(sums, axis=0), np.sum(moments, axis=0))
        return cls(every - within, within)

    def separation(self, alpha: Floats) -> float:
        """J of a mixture."""
        return float(alpha @ self.between @ alpha / (alpha @ self.within @ alpha + 1e-30))

    def best_mixture(self, ridge: float = RIDGE) -> Floats:
        """The (n,) α of unit length that maximises J, once `ridge` × its diagonal is added to W.

        Neighbouring settings are nearly alike, so without the ridge α would magnify the noise in
        their differences. With it, J is at least any single setting's, over 1 + ridge.
        """
        least = 1e-9 * np.trace(self.between + self.within) + 1e-20  # for outputs that never vary
        within = self.within + np.diag(ridge * np.diag(self.within) + least)
        alpha = eigh(self.between, within)[1][:, -1]
        return alpha * np.sign(alpha[np.argmax(np.abs(alpha))]) / np.linalg.norm(alpha)


def fit_shared_filter(
    basis: Basis, crops: Pixels, crop_index: Ints, points_xy: Floats, classes: Ints
) -> Basis:
    """`basis` with each family's settings mixed into one, to tell the samples' classes apart.

    Sample s lies at `points_xy[s]` in `crops[crop_index[s]]`. A family that has no settings, such
    as gradients, stays as it is.
    """
    if isinstance(basis, Combined):
        samples = (crops, crop_index, points_xy, classes)
        return Combined(tuple(fit_shared_filter(member, *samples) for member in basis.members))
    if not isinstance(basis, FilterBank):
        return basis
    outputs = bank_outputs(basis, crops, crop_index, points_xy)
    # Unbalanced, the pairs within clutter, which is by far the largest class, would be all of W.
    return basis.mixed(PairScatter.of(outputs, classes, balanced=True).best_mixture())


def bank_outputs(bank: FilterBank, crops: Pixels, crop_index: Ints, points_xy: Floats) -> Floats:
    """(S, n, m): every setting's outputs at the samples."""
    outputs = np.empty((len(points_xy), bank.taps[0].size), np.float32)
    used, place = np.unique(crop_index, return_inverse=True)
    for start in range(0, len(used), _BATCH):
        maps = bank.maps(crops[used[start : start + _BATCH]])[:1]
        inside = (place >= start) & (place < start + _BATCH)
        outputs[inside] = describe(maps, bank.taps[:1], place[inside] - start, points_xy[inside])
    return outputs.reshape(-1, bank.settings, bank.outputs)
