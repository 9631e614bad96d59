"""The discriminant filter with coefficients for each output: a multi-class Fisher projection."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
from scipy.sparse import csr_array

from partwise.arrays import Floats, Ints
from partwise.cores import sharing_cores


@dataclass(frozen=True)
class Moments:
    """All that a filter needs of its samples. They add up, so leaving out a fold is cheap."""

    counts: Floats  # (C,)
    sums: Floats  # (C, F)
    products: Floats  # (F, F), over all classes

    @classmethod
    def of(cls, samples: Floats, classes: Ints, class_count: int) -> "Moments":
        """Of (S, F) samples, which for precision should be roughly centred."""
        ones, rows = np.ones(len(samples), samples.dtype), np.arange(len(samples))
        members = csr_array((ones, (classes, rows)), shape=(class_count, len(samples)))
        return cls(members.sum(axis=1), members @ samples, samples.T @ samples)

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(
            self.counts + other.counts, self.sums + other.sums, self.products + other.products
        )

    def standardised(self) -> tuple[Floats, Floats, Floats]:
        """The (F,) spreads; then, in their units, the covariance and a (C, F) root of its
        between-class share."""
        total = self.counts.sum()
        mean = self.sums.sum(axis=0) / total
        covariance = self.products / total - np.outer(mean, mean)
        spread = np.sqrt(np.maximum(np.diag(covariance), 0))
        spread += 1e-3 * spread.mean() + 1e-9  # a constant feature stays small
        counts = self.counts[self.counts > 0, None]
        between = (self.sums[self.counts > 0] / counts - mean) / spread * np.sqrt(counts / total)
        return spread, covariance / np.outer(spread, spread), between


def fisher_projection(moments: Moments, outputs: int, regularisation: float) -> Floats:
    """The (F, ≤ outputs) top generalised eigenvectors of (B, W + regularisation × I).

    B has a rank under the number of classes, so one Cholesky factor and a C × C eigenproblem
    do. Outputs that separate the classes better are scaled up, to count more in distances.
    """
    spread, covariance, between = moments.standardised()
    # (B, W + B) has the eigenvectors of (B, W), with eigenvalues J / (1 + J).
    covariance[np.diag_indices_from(covariance)] += regularisation
    with sharing_cores():  # SciPy's BLAS threads would fight NumPy's, which still spin
        factor = scipy.linalg.cho_factor(covariance.T, overwrite_a=True, check_finite=False)
        directions = scipy.linalg.cho_solve(factor, between.T, check_finite=False)
    shares, mixtures = np.linalg.eigh(between @ directions)
    shares = np.clip(shares[::-1][:outputs], 1e-9, 0.999)
    count = max(1, int((shares > 1e-5).sum()))
    gains = (shares / (1 - shares)) ** 0.25 / np.sqrt(shares)
    return (directions @ mixtures[:, ::-1][:, :count]) * gains[:count] / spread[:, None]


def principal_projection(moments: Moments, outputs: int) -> Floats:
    """The (F, ≤ outputs) principal components, scaled alike. They take no notice of classes."""
    spread, covariance, _ = moments.standardised()
    top = max(len(covariance) - outputs, 0), len(covariance) - 1
    variances, directions = scipy.linalg.eigh(covariance, subset_by_index=top)
    return directions / np.maximum(variances, 1e-4) ** 0.25 / spread[:, None]
