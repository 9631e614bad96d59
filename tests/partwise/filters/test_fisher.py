import numpy as np
import pytest
import scipy.linalg

from partwise.filters.fisher import Moments, fisher_projection, principal_projection


@pytest.fixture
def samples():
    rng = np.random.default_rng(0)
    classes = rng.integers(5, size=600)
    means = rng.normal(size=(5, 12)) * (np.arange(12) < 6)
    return (means[classes] + rng.normal(size=(600, 12))) @ rng.normal(size=(12, 12)), classes


def pair_scatters(samples, classes):
    """B and W as sums over pairs, each pair within a class weighted by one over its size."""
    differences = samples[:, None] - samples
    same = (classes[:, None] == classes) / np.bincount(classes)[classes][:, None]
    within = np.einsum("ij,ijk,ijl->kl", same, differences, differences, optimize=True) / 2
    total = np.einsum("ijk,ijl->kl", differences, differences, optimize=True) / (2 * len(samples))
    return total - within, within


def test_moments_of_folds_add_up_to_the_sums_over_pairs(samples):
    rows, classes = samples
    moments = Moments.of(rows[:250], classes[:250], 6) + Moments.of(rows[250:], classes[250:], 6)
    spread, covariance, root = moments.standardised()
    between, within = pair_scatters(rows / spread, classes)
    np.testing.assert_allclose(root.T @ root, between / len(rows), atol=1e-9)
    np.testing.assert_allclose(covariance, (between + within) / len(rows), atol=1e-9)


@pytest.mark.parametrize("regularisation", [0, 0.3])
def test_outputs_are_the_top_generalised_eigenvectors(samples, regularisation):
    moments = Moments.of(*samples, 5)
    spread = moments.standardised()[0]
    between, within = pair_scatters(samples[0] / spread, samples[1])
    within += regularisation * 600 * np.eye(12)
    found = fisher_projection(moments, 8, regularisation) * spread[:, None]
    assert found.shape == (12, 4)  # five classes differ in four directions
    ratios = np.diag(found.T @ between @ found) / np.diag(found.T @ within @ found)
    np.testing.assert_allclose(ratios, scipy.linalg.eigvalsh(between, within)[:-5:-1], rtol=1e-6)


def test_it_separates_better_than_any_single_feature_or_component(samples):
    moments, (between, within) = Moments.of(*samples, 5), pair_scatters(*samples)
    tried = np.hstack(
        [fisher_projection(moments, 1, 0), principal_projection(moments, 3), np.eye(12)]
    )
    assert (np.diag(tried.T @ between @ tried) / np.diag(tried.T @ within @ tried)).argmax() == 0
