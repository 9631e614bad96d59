"""What every estimator promises."""

import subprocess
import sys
from typing import get_args

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.utils.estimator_checks import check_estimator

from partwise import bundle
from partwise import classifiers as pc
from partwise.options import ClassifierName

CLASSIFIERS = [
    pc.ExemplarClassifier(),
    pc.ExemplarEMClassifier(),
    pc.ForestClassifier(5),
    pc.GaussianClassifier(),
    pc.IntersectionKernelSVC(),
    pc.IntersectionKernelSVC(n_bins=16),
    pc.KernelRidgeClassifier(),
    pc.MarginVarianceClassifier(max_iter=60),
    pc.MarginVarianceClassifier(kernel="rbf", max_iter=60),
    pc.NeighboursClassifier(),
    pc.SupportVectorClassifier(),
]
WITH_PATCHES = [*CLASSIFIERS, pc.ExemplarClassifier(patch_size=2)]


def blobs(n_classes, count=120):
    X, y = make_blobs(
        2 * count, 4, centers=3 * np.eye(4)[:n_classes], cluster_std=0.5, random_state=0
    )
    return X[:count], y[:count], X[count:], y[count:]


@pytest.mark.parametrize("estimator", [*CLASSIFIERS, pc.GlobalMetric()], ids=repr)
def test_passes_scikit_learns_checks(estimator):
    check_estimator(estimator, on_skip=None)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("name", get_args(ClassifierName))
def test_named_classifiers_learn_and_repeat(name, n_classes):
    X, y, new_X, new_y = blobs(n_classes)
    fitted, again = (pc.make_classifier(name, seed=2**32 - 1).fit(X, y) for _ in range(2))
    assert fitted.score(new_X, new_y) > 0.95
    assert fitted.accepts(new_X).mean() > 0.75
    assert fitted.intervals_.shape == (n_classes, 2)
    assert bundle.pack(fitted.scorer_) == bundle.pack(again.scorer_)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("estimator", WITH_PATCHES, ids=repr)
def test_scorer_survives_a_bundle_and_any_batch(estimator, n_classes):
    X, y, new_X, _ = blobs(n_classes, 60)
    fitted = clone(estimator).fit(X, y)
    scorer = bundle.unpack(bundle.pack(fitted.scorer_), pc.Scorer)
    expected = fitted.class_scores(new_X)
    assert expected.shape == (60, n_classes)
    np.testing.assert_array_equal(scorer(new_X), expected)
    assert scorer(new_X[:0]).shape == (0, n_classes)
    many = scorer(np.tile(new_X, (80, 1)).astype(np.float32))  # several blocks and threads
    assert many.dtype == np.float32
    np.testing.assert_allclose(many, np.tile(expected, (80, 1)), atol=2e-3)
    with pytest.raises(ValueError, match="Rows of 4 numbers"):
        scorer(new_X[:, :3])


@pytest.mark.parametrize("estimator", [*WITH_PATCHES, pc.GlobalMetric()], ids=repr)
@pytest.mark.parametrize(
    ("X", "y"),
    [
        (np.ones((6, 2)), [0, 0, 0, 1, 1, 1]),
        (np.repeat(np.eye(2), 4, axis=0), [0] * 4 + [1] * 4),
        (np.arange(6.0).reshape(3, 2), [0, 1, 2]),
    ],
    ids=["all alike", "copies", "one row a class"],
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_degenerate_rows_give_finite_results(estimator, X, y):
    fitted = clone(estimator).fit(X, y)
    answer = fitted.transform if hasattr(fitted, "transform") else fitted.class_scores
    assert np.isfinite(answer(X + 0.1)).all()


@pytest.mark.parametrize(
    ("estimator", "named"),
    [
        (pc.MarginVarianceClassifier(variance_weight=-1), "variance_weight"),
        (pc.MarginVarianceClassifier(C=0), "C"),
        (pc.MarginVarianceClassifier(kernel="poly"), "kernel"),
        (pc.MarginVarianceClassifier(kernel="rbf", gamma=float("nan")), "gamma"),
        (pc.KernelRidgeClassifier(n_centres=0), "n_centres"),
        (pc.IntersectionKernelSVC(n_bins=0), "n_bins"),
        (pc.ExemplarClassifier(patch_size=3), "patch_size"),
    ],
)
def test_bad_parameters_are_named(estimator, named):
    with pytest.raises(ValueError, match=named):
        estimator.fit(*blobs(2)[:2])


def test_scoring_loads_no_heavy_library():
    program = (
        "import sys, numpy as np; from partwise.classifiers import RadialScorer;"
        "RadialScorer.from_linear(np.eye(2), np.zeros(2))(np.eye(2));"
        "assert not {'sklearn', 'scipy', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
