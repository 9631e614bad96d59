"""Each method against its plain definition."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.stats import norm
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import Ridge
from sklearn.svm import SVC

from partwise import classifiers as pc
from partwise.classifiers import scorers, svm
from partwise.classifiers.exemplar import solve_triplets
from partwise.classifiers.radial import balanced_sample


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    y = rng.permutation(np.repeat([0, 1, 2], [30, 20, 10]))
    X = rng.normal(size=(60, 4)) * (1 + y[:, None]) / 2 + 1.5 * np.eye(4)[y]
    return X, y, 2 * rng.normal(size=(25, 4))


def intersection(A, B):
    return np.minimum(A[:, None], B).sum(axis=2)


def test_kernel_ridge_is_ridge_on_radial_and_linear_terms(data):
    X, y, new = data
    fitted = pc.KernelRidgeClassifier(0.3, 0.2, n_centres=12).fit(X, y)

    def design(rows):
        return np.c_[np.exp(-0.2 * cdist(rows, fitted.scorer_.centres, "sqeuclidean")), rows]

    assert len(fitted.scorer_.centres) == 12
    expected = Ridge(0.3).fit(design(X), np.eye(3)[y]).predict(design(new))
    np.testing.assert_allclose(fitted.class_scores(new), expected, atol=1e-8)


@given(st.lists(st.integers(0, 4), min_size=1, max_size=40), st.integers(1, 50))
def test_balanced_sample_passes_over_no_smaller_class(labels, count):
    labels = np.array(labels)
    chosen = balanced_sample(labels, count, np.random.default_rng(0))
    assert len(set(chosen)) == min(count, len(labels))
    taken = np.bincount(labels[chosen], minlength=5)
    assert (taken >= np.minimum(np.bincount(labels, minlength=5), taken.max() - 1)).all()


def test_gaussian_scores_are_log_densities(data):
    X, y, new = data
    expected = [norm(X[y == c].mean(0), X[y == c].std(0)).logpdf(new).sum(1) for c in range(3)]
    scores = pc.GaussianClassifier(1e-12).fit(X, y).class_scores(new)
    np.testing.assert_allclose(scores, np.transpose(expected))


def neighbour_sums(distances, y, sharpness):
    nearest = [np.sort(distances[:, y == c], axis=1)[:, :5] for c in range(3)]
    return np.exp(-np.reshape(sharpness, (-1, 1, 1)) * nearest).sum(axis=2).T


def test_neighbours_follow_the_sources_rule(data):
    X, y, new = data
    fitted = pc.NeighboursClassifier(comparable=False).fit(X, y)
    expected = neighbour_sums(cdist(new, X, "sqeuclidean"), y, fitted.sharpness_)
    np.testing.assert_allclose(fitted.class_scores(new), expected, atol=1e-12)

    others = cdist(X, X, "sqeuclidean") + np.diag(np.full(60, np.inf))
    for label, chosen in enumerate(fitted.sharpness_):
        medians = []
        for sharpness in chosen * np.logspace(-1 / 3, 1 / 3, 5):  # its neighbours on the grid
            scores = neighbour_sums(others[y == label], y, sharpness)
            medians.append(np.median(scores[:, label] - np.delete(scores, label, 1).max(axis=1)))
        assert np.argmax(medians) == 2


def test_comparable_neighbours_keep_each_classs_order_and_no_class_wins_all():
    rng = np.random.default_rng(0)
    y = np.arange(600) % 6
    X = np.eye(32)[y] * 4 + rng.normal(size=(600, 32)) * np.where(y, 0.8, 1.3)[:, None]
    plain, comparable = (
        pc.NeighboursClassifier(comparable=each).fit(X[:300], y[:300]) for each in (False, True)
    )
    assert comparable.score(X[300:], y[300:]) > 0.8
    order = np.argsort(comparable.class_scores(X[300:]), axis=0)
    ranked = np.take_along_axis(plain.class_scores(X[300:]), order, axis=0)
    assert (np.diff(ranked, axis=0) >= -1e-12).all()


def test_forest_is_scikit_learns(data):
    X, y, new = data
    ours = pc.ForestClassifier(7, min_samples_leaf=2, random_state=3).fit(X, y)
    theirs = RandomForestClassifier(7, min_samples_leaf=2, random_state=3).fit(X, y)
    np.testing.assert_allclose(ours.class_scores(new), theirs.predict_proba(new), atol=1e-6)


@pytest.mark.parametrize(
    "change",
    [
        lambda s: {"children": np.zeros_like(s.children)},
        lambda s: {"children": s.children - 10**6},
        lambda s: {"roots": s.roots + 10**6},
        lambda s: {"features": s.features + 4},
        lambda s: {"features": s.features - 4},
        lambda s: {"thresholds": s.thresholds[1:]},
    ],
)
def test_a_damaged_forest_is_refused(data, change):
    scorer = pc.ForestClassifier(2).fit(*data[:2]).scorer_
    with pytest.raises(ValueError, match="ForestScorer"):
        replace(scorer, **change(scorer))


@pytest.mark.parametrize("max_gram_rows", [5000, 40], ids=["whole", "working set"])
def test_intersection_svm_is_svc_with_that_kernel(data, monkeypatch, max_gram_rows):
    monkeypatch.setattr(svm, "_MAX_GRAM_ROWS", max_gram_rows)
    X, y, new = data
    ours = pc.IntersectionKernelSVC(2.0, tol=1e-6).fit(X, y).decision_function(new)
    for label in range(3):
        theirs = SVC(C=2.0, kernel=intersection, tol=1e-6).fit(X, y == label)
        np.testing.assert_allclose(ours[:, label], theirs.decision_function(new), atol=1e-3)


@given(st.integers(1, 40), st.integers(1, 5), st.integers(1, 3), st.integers(0, 99))
def test_fast_intersection_is_exact_with_ties_and_beyond_the_ends(count, width, columns, seed):
    rng = np.random.default_rng(seed)
    support, X = rng.integers(0, 6, (count, width)) / 1, rng.integers(-4, 16, (300, width)) / 2
    weights, bias = rng.normal(size=(count, columns)), rng.normal(size=columns)
    scores = scorers.IntersectionScorer(support, weights, bias)(X)
    np.testing.assert_allclose(scores, intersection(X, support) @ weights + bias, atol=1e-9)


def test_intersection_too_large_for_prefix_sums_is_still_exact(data, monkeypatch):
    X, y, new = data
    fitted = pc.IntersectionKernelSVC().fit(X, y)
    expected = fitted.decision_function(new)
    monkeypatch.setattr(scorers, "_MAX_PREFIX_NUMBERS", 0)
    np.testing.assert_allclose(fitted.decision_function(new), expected, atol=1e-9)


def test_table_closes_in_on_the_exact_value(data):
    X, y, new = data
    exact, coarse, fine = (
        pc.IntersectionKernelSVC(n_bins=bins).fit(X, y).decision_function(new)
        for bins in (None, 8, 1024)
    )
    assert np.abs(fine - exact).max() < 0.01 < np.abs(coarse - exact).max()


def test_global_metric_solves_its_programme(data):
    X, y, _ = data
    first, second = np.triu_indices(60, 1)
    differences, same = X[first] - X[second], y[first] == y[second]

    def measures(components):
        squares = ((differences @ components.reshape(-1, 4).T) ** 2).sum(axis=1)
        return squares[same].mean(), np.sqrt(squares[~same]).mean()

    direct = minimize(
        lambda flat: measures(flat)[0],
        np.eye(4).ravel(),
        constraints={"type": "ineq", "fun": lambda flat: measures(flat)[1] - 1},
        options={"ftol": 1e-10, "maxiter": 500},
    )
    cost, apart = measures(pc.GlobalMetric(1e-9, tol=1e-9).fit(X, y).components_)
    assert apart == pytest.approx(1)
    assert cost == pytest.approx(direct.fun, rel=1e-4)


def test_triplet_weights_solve_their_programme():
    differences = np.random.default_rng(0).normal(size=(20, 5)) + np.linspace(1, -1, 5)
    direct = minimize(
        lambda z: z[:5] @ z[:5] / 2 + z[5:].sum(),
        np.ones(25),
        bounds=[(0, None)] * 25,
        constraints={"type": "ineq", "fun": lambda z: differences @ z[:5] + z[5:] - 1},
        options={"ftol": 1e-10},
    )
    np.testing.assert_allclose(
        solve_triplets(differences[None], 1, 2000)[0], direct.x[:5], atol=1e-3
    )


@pytest.mark.parametrize("kind", [pc.ExemplarClassifier, pc.ExemplarEMClassifier])
def test_exemplars_weigh_the_telling_patch_and_match_it_anywhere(kind):
    rng = np.random.default_rng(0)
    y = np.arange(80) % 2
    patches = rng.normal(size=(80, 6, 5))
    patches[:, 0] = 3 * np.eye(5)[y] + 0.2 * rng.normal(size=(80, 5))
    fitted = kind(patch_size=5).fit(patches[:40].reshape(40, -1), y[:40])
    assert (fitted.weights_ >= 0).all()
    assert (fitted.weights_.argmax(axis=1) == 0).mean() > 0.9
    assert fitted.score(patches[40:, ::-1].reshape(40, -1), y[40:]) > 0.95
