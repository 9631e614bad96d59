"""What every classical basis must do."""

import subprocess
import sys
from dataclasses import replace
from typing import get_args

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partwise.bases import Combined, make_basis, with_radial_functions
from partwise.bases.bank import FilterBank
from partwise.bases.gabor import FREQUENCIES, WIDTHS
from partwise.bases.radial import Centres, RadialFunctions
from partwise.bundle import pack, unpack
from partwise.errors import OptionError
from partwise.options import BasisName

NAMES = [name for name in get_args(BasisName) if name not in ("backbone", "auto")]
BANKS = ["eigen", "gabor", "invariants", "derivatives", "sinusoids", "polar_fourier"]


def texture(height, width, seed=0, sigma=2.5):
    noise = np.random.default_rng(seed).normal(size=(height, width, 3))
    return np.clip(128 + 130 * sigma * cv2.GaussianBlur(noise, (0, 0), sigma), 0, 255).astype("u1")


def grey(values):
    return np.repeat(np.round(values).astype(np.uint8)[None, :, :, None], 3, axis=3)


CROPS = np.stack([texture(64, 64, seed) for seed in range(6)])


def basis_of(*names, crops=CROPS):
    return make_basis(names, crops, np.random.default_rng(0))


@pytest.fixture(scope="module")
def bases():
    plain = {name: basis_of(name) for name in NAMES}
    combined = basis_of("colour", "derivatives", "haar")
    radial = with_radial_functions(combined, CROPS, np.random.default_rng(0))
    return plain | {"combined": combined, "radial": radial}


@given(count=st.integers(0, 2), height=st.integers(1, 50), width=st.integers(1, 50))
def test_maps_fit_the_taps_at_any_size(bases, count, height, width):
    images = np.random.default_rng(0).integers(256, size=(count, height, width, 3), dtype=np.uint8)
    for basis in bases.values():
        for cells, tap in zip(basis.maps(images), basis.taps, strict=True):
            size = -(-height // tap.stride), -(-width // tap.stride)
            assert cells.shape == (count, tap.channels, *size)
            assert cells.dtype == np.float32
            assert np.isfinite(cells).all()


@pytest.mark.parametrize("level", [0, 77, 255])
@pytest.mark.parametrize("name", NAMES)
def test_blank_crops_give_a_basis_that_works(name, level):
    blank = np.full((2, 20, 20, 3), level, np.uint8)
    basis = with_radial_functions(basis_of(name, crops=blank), blank, np.random.default_rng(0))
    for cells in basis.maps(blank):
        np.testing.assert_allclose(
            cells, np.broadcast_to(cells[..., :1, :1], cells.shape), atol=0.02
        )
    assert all(np.isfinite(cells).all() for cells in basis.maps(CROPS))


@pytest.mark.parametrize("name", [*NAMES, "radial"])
def test_a_crop_has_the_maps_of_the_whole_photo(bases, name):
    photo, basis = texture(256, 288), bases[name]
    whole, crop = basis.maps(photo[None]), basis.maps(photo[None, 16:, 32:])
    for all_cells, crop_cells, tap in zip(whole, crop, basis.taps, strict=True):
        row, column = 144 // tap.stride, 160 // tap.stride
        shifted = crop_cells[0, :, row - 16 // tap.stride, column - 32 // tap.stride]
        np.testing.assert_allclose(shifted, all_cells[0, :, row, column], atol=2e-3)


@pytest.mark.parametrize("name", NAMES)
def test_cell_i_is_centred_on_pixel_i_times_stride(bases, name):
    y, x = np.mgrid[:129, :129]
    spot = grey(40 + 200 * np.exp(-((x - 64) ** 2 + (y - 64) ** 2) / 50))
    basis = bases[name]
    for cells, flat in zip(basis.maps(spot), basis.maps(np.full_like(spot, 40)), strict=True):
        change = np.square(cells - flat)[0].sum(axis=0)
        moments = cv2.moments(change)
        centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
        # Eigenfilters follow their training patches, which are not quite symmetrical.
        np.testing.assert_allclose(centre, len(change) // 2, atol=0.1 if name == "eigen" else 0.02)


@pytest.mark.parametrize(
    ("name", "settings", "outputs"), [("eigen", 10, 10), ("gabor", 25, 8), ("invariants", 10, 9)]
)
def test_has_the_sources_settings(bases, name, settings, outputs):
    assert (bases[name].settings, bases[name].outputs) == (settings, outputs)


def test_first_tap_is_a_correlation_with_the_half_size_image():
    kernels = np.random.default_rng(0).normal(size=(2, 3, 15, 15)).astype(np.float32)
    values = texture(45, 70)[..., 0]
    half = cv2.pyrDown(values.astype(np.float32) / 255)
    direct = np.array([cv2.filter2D(half, -1, k)[::2, ::2] for k in kernels.reshape(6, 15, 15)])
    found = FilterBank(kernels).maps(grey(values))[0][0]
    # All that may differ is the contrast: one positive factor a cell.
    np.testing.assert_allclose(
        found / np.linalg.norm(found, axis=0), direct / np.linalg.norm(direct, axis=0), atol=1e-4
    )


@pytest.mark.parametrize("name", BANKS)
def test_filters_ignore_brightness_and_contrast(bases, name):
    values = texture(64, 64, sigma=5)[..., 0].astype(float)
    usual, washed = (bases[name].maps(grey(v))[0] for v in (values, 0.7 * values + 60))
    assert np.linalg.norm(washed - usual) < 0.06 * np.linalg.norm(usual)


@pytest.mark.parametrize("angle_deg", [20, 45, 90, 160])
def test_only_the_invariant_bases_ignore_rotation(bases, angle_deg):
    image = texture(129, 129, sigma=4)
    turned = cv2.warpAffine(image, cv2.getRotationMatrix2D((64, 64), angle_deg, 1), (129, 129))

    def change(name):
        before, after = bases[name].maps(np.stack([image, turned]))[0][:, :, 16, 16]
        return np.linalg.norm(after - before) / np.linalg.norm(before)

    assert change("invariants") < 0.05
    assert change("polar_fourier") < 0.05
    assert change("derivatives") > 0.25


@pytest.mark.parametrize("orientation", range(4))
@pytest.mark.parametrize("frequency", [0, 2, 4])
def test_gabor_answers_most_to_its_own_wave(bases, frequency, orientation):
    y, x = np.mgrid[:96, :96]
    along = x * np.cos(orientation * np.pi / 4) + y * np.sin(orientation * np.pi / 4)
    cell = bases["gabor"].maps(grey(128 + 90 * np.sin(FREQUENCIES[frequency] * along + 1)))[0]
    widest = cell[0, :, 12, 12].reshape(len(FREQUENCIES), len(WIDTHS), 2, 4)[:, -1]
    energy = np.square(widest).sum(axis=1)
    assert np.unravel_index(energy.argmax(), energy.shape) == (frequency, orientation)


def test_eigenfilters_follow_their_patches_and_agree_between_widths(bases):
    stripes = np.repeat(CROPS[:, :1], 64, axis=1)
    first = basis_of("eigen", crops=stripes).kernels[5, 0]
    assert np.abs(first.sum(axis=0)).sum() > 20 * np.abs(first.sum(axis=1)).sum()
    kernels = bases["eigen"].kernels
    assert (np.einsum("nmyx,nmyx->nm", kernels[1:], kernels[:-1]) > 0).all()


@pytest.mark.parametrize("direction", range(18))
def test_gradients_vote_for_the_direction_of_a_ramp(bases, direction):
    y, x = np.mgrid[-16:16, -16:16]
    angle = np.radians(20 * direction)
    ramp = grey(128 + 5 * (x * np.cos(angle) + y * np.sin(angle)))
    cell = bases["gradients"].maps(ramp)[0][0, :, 4, 4]
    assert (cell[:18].argmax(), cell[18:27].argmax()) == (direction, direction % 9)


@pytest.mark.parametrize("wavelet", range(3))
def test_haar_tells_edges_apart_in_any_colour_and_ignores_their_sign(bases, wavelet):
    y, x = np.sign(np.mgrid[-32:33, -32:33])
    image = np.zeros((1, 65, 65, 3), np.uint8)
    image[..., 2] = 128 + 100 * [x, y, x * y][wavelet]
    cells, inverse = (bases["haar"].maps(each)[0][0] for each in (image, 255 - image))
    assert cells[6:, 8, 8].argmax() == wavelet
    np.testing.assert_allclose(cells, inverse, atol=0.01)


def test_colour_is_the_same_in_shade(bases):
    lit, shaded, other = (
        bases["colour"].maps(np.full((1, 8, 8, 3), rgb, np.uint8))[0][0, 1:3, 0, 0]
        for rgb in [(240, 120, 60), (160, 80, 40), (120, 240, 60)]
    )
    assert np.linalg.norm(lit - shaded) < 0.1 * np.linalg.norm(lit - other)


def test_combined_stacks_maps_of_one_layout(bases):
    combined = basis_of("colour", "haar")
    pieces = zip(bases["colour"].maps(CROPS), bases["haar"].maps(CROPS), strict=True)
    for stacked, pair in zip(combined.maps(CROPS), pieces, strict=True):
        np.testing.assert_array_equal(stacked, np.concatenate(pair, axis=1))


def test_radial_functions_peak_on_their_training_patches(bases):
    maps = bases["radial"].maps(CROPS)
    for cells in maps[len(bases["combined"].taps) :]:
        np.testing.assert_allclose(cells.max(axis=(0, 2, 3)), 1, atol=1e-3)
        assert 0.01 < np.median(cells) < 0.6


def test_every_basis_survives_a_bundle(bases):
    mixed = [bases[name].mixed(np.ones(bases[name].settings)) for name in BANKS]
    whole = Combined((*bases.values(), *mixed))
    loaded = unpack(pack(whole), Combined)
    for before, after in zip(whole.maps(CROPS[:1]), loaded.maps(CROPS[:1]), strict=True):
        np.testing.assert_array_equal(before, after)


def test_broken_bases_are_refused(bases):
    for build in [
        lambda: FilterBank(np.zeros((0, 4, 15, 15))),
        lambda: FilterBank(np.zeros((2, 4, 31, 31))),
        lambda: FilterBank(np.zeros((50, 50, 15, 15))),
        lambda: replace(bases["invariants"], kernels=bases["gabor"].kernels),
        lambda: replace(bases["polar_fourier"], kernels=bases["gabor"].kernels),
        lambda: replace(bases["sinusoids"], alpha=np.ones(3)),
        lambda: Combined(()),
        lambda: Combined((Combined((bases["colour"],) * 100),) * 100),
        lambda: RadialFunctions(bases["colour"], (Centres(np.ones(54), np.ones((5000, 54))),) * 3),
        lambda: Centres(np.ones(3), np.ones((2, 4))),
        lambda: RadialFunctions(bases["colour"], bases["radial"].centres),
    ]:
        with pytest.raises(ValueError):
            build()


def test_an_unknown_name_is_refused():
    with pytest.raises(OptionError, match="'sift'"):
        basis_of("sift")


def test_importing_bases_is_light():
    code = "import sys, partwise.bases; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "partwise.bases.radial" in modules
    assert not {"scipy", "sklearn", "numba", "matplotlib"} & set(modules)
