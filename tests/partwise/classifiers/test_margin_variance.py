import numpy as np
import pytest
from scipy.optimize import LinearConstraint, minimize
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from partwise.classifiers import MarginVarianceClassifier


def overlapping(counts, seed=0):
    rng = np.random.default_rng(seed)
    rows = [
        rng.normal(size=(count, 3)) @ rng.normal(size=(3, 3)) + rng.normal(size=3) + 2
        for count in counts
    ]
    return np.vstack(rows), np.repeat(range(len(counts)), counts)


def covariance(rows):
    return np.cov(rows.T, bias=True)


def solve_programme(quadratic, margins, C):
    """The v that minimises ½vᵀQv + C·Σξ subject to margins @ v ≥ 1 − ξ, by a general solver."""
    count, size = margins.shape
    found = minimize(
        lambda z: z[:size] @ quadratic @ z[:size] / 2 + C * z[size:].sum(),
        np.r_[np.zeros(size), np.ones(count)],
        jac=lambda z: np.r_[quadratic @ z[:size], np.full(count, C)],
        bounds=[(None, None)] * size + [(0, None)] * count,
        constraints=LinearConstraint(np.c_[margins, np.eye(count)], lb=1),
        method="SLSQP",
        options={"ftol": 1e-8, "maxiter": 500},
    )
    assert found.success
    return found.x[:size]


def solve_pair(X, y, weight, C):
    quadratic = np.zeros((X.shape[1] + 1,) * 2)
    quadratic[:-1, :-1] = np.eye(X.shape[1]) + weight * sum(covariance(X[y == c]) for c in (0, 1))
    return solve_programme(quadratic, (2 * y - 1)[:, None] * np.c_[X, np.ones(len(X))], C)


@pytest.mark.parametrize(("weight", "C"), [(0.3, 1.0), (1.0, 10.0), (20.0, 2.0)])
def test_linear_form_solves_its_programme(weight, C):
    X, y = overlapping([22, 15])
    fitted = MarginVarianceClassifier(weight, C, tol=1e-6).fit(X, y)
    found = np.r_[fitted.coef_[0], fitted.intercept_]
    np.testing.assert_allclose(found, solve_pair(X, y, weight, C), atol=1e-3)
    np.testing.assert_allclose(fitted.decision_function(X), X @ found[:-1] + found[-1])


def test_kernel_form_solves_its_programme():
    X, y = overlapping([16, 11])
    values, vectors = np.linalg.eigh(rbf_kernel(X, gamma=0.2))
    features = vectors * np.sqrt(values)
    direct = solve_pair(features, y, 10.0, 3.0)
    fitted = MarginVarianceClassifier(10.0, 3.0, "rbf", 0.2, tol=1e-6).fit(X, y)
    expected = features @ direct[:-1] + direct[-1]
    np.testing.assert_allclose(fitted.decision_function(X), expected, atol=1e-3)
    assert not hasattr(fitted, "coef_")


@pytest.mark.parametrize(("weight", "C"), [(0.0, 1.0), (1.0, 1.0), (10.0, 0.2), (3.0, 30.0)])
def test_joint_form_solves_its_programme(weight, C):
    X, y = overlapping([12, 9, 14])
    quadratic = np.zeros((3, 4, 3, 4))
    for label in range(3):
        quadratic[label, :3, label, :3] = np.eye(3) + weight * covariance(X[y == label])
    margins = [
        np.outer(np.eye(3)[own] - np.eye(3)[other], np.r_[row, 1]).ravel()
        for row, own in zip(X, y, strict=True)
        for other in {0, 1, 2} - {own}
    ]
    direct = solve_programme(quadratic.reshape(12, 12), np.array(margins), C).reshape(3, 4)
    fitted = MarginVarianceClassifier(weight, C).fit(X, y)
    np.testing.assert_allclose(fitted.coef_, direct[:, :3], atol=5e-3)
    # The programme fixes only the differences between the biases.
    np.testing.assert_allclose(np.diff(fitted.intercept_), np.diff(direct[:, 3]), atol=2e-2)
    assert fitted.n_iter_ < fitted.max_iter


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_is_the_svm_without_the_variance_term(kernel):
    X, y = overlapping([60, 40], seed=1)
    ours = MarginVarianceClassifier(0, 2.0, kernel, tol=1e-6).fit(X[::2], y[::2])
    theirs = SVC(C=2.0, kernel=kernel, tol=1e-6).fit(X[::2], y[::2])
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=2e-3)


def test_few_centres_come_close_to_the_exact_kernel():
    X, y = overlapping([200, 200])
    exact, bounded = (
        MarginVarianceClassifier(10, 1, "rbf", n_centres=count).fit(X, y) for count in (400, 80)
    )
    assert len(bounded.scorer_.centres) == 80
    assert np.abs(exact.decision_function(X) - bounded.decision_function(X)).mean() < 0.02


def test_accepts_only_inside_the_training_interval():
    X, y = np.array([[-3.0], [-1.0], [1.0], [2.0]]), ["left", "left", "right", "right"]
    fitted = MarginVarianceClassifier(C=100, tol=1e-6).fit(X, y)
    np.testing.assert_allclose(fitted.intervals_, [[1, 3], [1, 2]], atol=1e-4)
    assert fitted.accepts(X).all()
    accepted = fitted.accepts([[-3.5], [-2.5], [-0.5], [0.5], [1.5], [2.5]])
    assert accepted.tolist() == [False, True, False, False, True, False]
