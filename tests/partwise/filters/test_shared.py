from itertools import combinations

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partwise.bases import make_basis
from partwise.filters.shared import PairScatter, bank_outputs, fit_shared_filter

seeds = st.integers(0, 2**32 - 1)


def samples(seed):
    """Correlated settings, far from the origin, in classes of unlike sizes."""
    rng = np.random.default_rng(seed)
    settings, outputs = rng.integers(1, 6, size=2)
    classes = np.concatenate([[7, 7, 2, 2], rng.choice([2, 7, 9], 26, p=[0.6, 0.3, 0.1])])
    values = rng.normal(size=(30, settings, outputs)) + rng.normal(size=(10, 1, outputs))[classes]
    return 100 + np.einsum("kl,slm->skm", rng.normal(size=(settings, settings)), values), classes


@given(seed=seeds, balanced=st.booleans())
def test_moments_equal_the_sums_over_pairs(seed, balanced):
    outputs, classes = samples(seed)
    weights = 1 / np.bincount(classes)[classes] if balanced else np.ones(len(classes))
    between, within = np.zeros((2, outputs.shape[1], outputs.shape[1]))
    for a, b in combinations(range(len(classes)), 2):
        gap = outputs[a] - outputs[b]
        total = within if classes[a] == classes[b] else between
        total += weights[a] * weights[b] * gap @ gap.T
    scatter = PairScatter.of(outputs, classes, balanced=balanced)
    np.testing.assert_allclose(scatter.between, between, atol=1e-7)
    np.testing.assert_allclose(scatter.within, within, atol=1e-7)


@given(seed=seeds, ridge=st.sampled_from([0, 0.001, 0.1]))
def test_no_single_setting_has_a_higher_j(seed, ridge):
    scatter = PairScatter.of(*samples(seed))
    singles = [scatter.separation(alpha) for alpha in np.eye(len(scatter.within))]
    assert scatter.separation(scatter.best_mixture(ridge)) >= max(singles) / (1 + ridge + 1e-4)


@given(seed=seeds)
def test_without_a_ridge_no_mixture_has_a_higher_j(seed):
    scatter = PairScatter.of(*samples(seed))
    others = np.random.default_rng(seed).normal(size=(100, len(scatter.within)))
    best = scatter.separation(scatter.best_mixture(ridge=0))
    assert best >= max(map(scatter.separation, others)) * (1 - 1e-4)


def test_cancels_noise_that_two_settings_share():
    rng = np.random.default_rng(0)
    classes = np.arange(400) % 2
    noise = rng.normal(size=(400, 3))
    outputs = np.stack([noise + classes[:, None], noise, rng.normal(size=(400, 3))], axis=1)
    alpha = PairScatter.of(outputs, classes).best_mixture()
    np.testing.assert_allclose(alpha, [0.73, -0.68, 0], atol=0.05)


@pytest.mark.parametrize("value", [0.0, 3.0])
def test_outputs_that_never_vary_give_a_finite_mixture(value):
    alpha = PairScatter.of(np.full((6, 4, 2), value), np.arange(6) % 2).best_mixture()
    assert np.linalg.norm(alpha) == pytest.approx(1)


@pytest.fixture(scope="module")
def spots():
    """70 noisy crops, more than one batch, with a small spot, a large spot and a clutter sample."""
    rng = np.random.default_rng(0)
    scene = np.full((48, 96, 3), 90, np.uint8)
    cv2.circle(scene, (16, 24), 3, (170,) * 3, -1)
    cv2.circle(scene, (48, 24), 8, (170,) * 3, -1)
    crops = np.clip(scene + rng.normal(0, 25, (70, 48, 96, 1)), 0, 255).astype(np.uint8)
    order = rng.permutation(210)
    points_xy = np.array([[16.0, 24], [48, 24], [81, 22]])[order % 3]
    return crops, order // 3, points_xy, order % 3


@pytest.mark.parametrize(
    "name", ["eigen", "gabor", "derivatives", "invariants", "sinusoids", "polar_fourier"]
)
def test_the_fitted_basis_gives_the_mixture(spots, name):
    *where, classes = spots
    bank = make_basis([name], where[0], np.random.default_rng(0))
    outputs = bank_outputs(bank, *where)
    alpha = PairScatter.of(outputs, classes).best_mixture()
    fitted = fit_shared_filter(bank, *spots)
    assert fitted.taps[0].size == bank.outputs
    mixed = bank_outputs(fitted, *where)
    np.testing.assert_allclose(mixed[:, 0], np.einsum("k,skm->sm", alpha, outputs), atol=1e-3)
    assert PairScatter.of(mixed, classes).separation(np.ones(1)) > 4  # about 2 for no signal
    if name in ("eigen", "gabor", "derivatives"):
        assert fitted.kernels.shape[:2] == (1, bank.outputs)


def test_each_family_gets_its_own_mixture(spots):
    basis = make_basis(["derivatives", "colour", "gabor"], spots[0], np.random.default_rng(0))
    derivatives, colour, gabor = fit_shared_filter(basis, *spots).members
    assert colour is basis.members[1]
    for fitted, bank in [(derivatives, basis.members[0]), (gabor, basis.members[2])]:
        np.testing.assert_array_equal(fitted.kernels, fit_shared_filter(bank, *spots).kernels)
