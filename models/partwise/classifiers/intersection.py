"""The intersection-kernel SVM, with the fast evaluation of Maji, Berg and Malik (2008)."""

from dataclasses import KW_ONLY, dataclass

from partwise.arrays import Floats, Ints
from partwise.classifiers.base import ScoringClassifier, check_counts, check_positive
from partwise.classifiers.loops import intersect
from partwise.classifiers.scorers import IntersectionScorer, Scorer
from partwise.classifiers.svm import one_against_rest


@dataclass(eq=False, repr=False)
class IntersectionKernelSVC(ScoringClassifier):
    """An SVM for each class against the rest, with the kernel K(x, z) = Σ_j min(x_j, z_j).

    It is made for histograms, but negative values do no harm: a shift of a feature adds a constant
    to the kernel, which an SVM ignores.

    Parameters
    ----------
    C : float
        The cost of a margin violation.
    n_bins : int or None
        None evaluates exactly, in O(d log #SV) a row. A number evaluates in O(d), from a table of
        that many steps a feature.
    tol : float
        The solver's tolerance, as in `SVC`.

    Attributes
    ----------
    support_vectors_ : (n_SV, n_features)
    dual_coef_, intercept_ : (1, n_SV) and (1,) for two classes, otherwise one row a class
    """

    C: float = 1.0
    _: KW_ONLY
    n_bins: int | None = None
    tol: float = 0.001

    def _fit(self, X: Floats, labels: Ints) -> Scorer:
        check_positive(self, "C", "tol")
        if self.n_bins is not None:
            check_counts(self, "n_bins")
        # libsvm keeps kernel values in float32, which an offset would swamp.
        duals, bias = one_against_rest(intersect, X - X.min(axis=0), labels, self.C, self.tol)
        support, first = duals.any(axis=1), int(len(self.classes_) == 2)
        exact = IntersectionScorer(X[support], duals[support], bias)
        self.support_vectors_ = exact.support
        self.dual_coef_, self.intercept_ = exact.weights.T[first:], bias[first:]
        return exact if self.n_bins is None else exact.tabulate(self.n_bins)
