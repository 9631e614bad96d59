"""Bases turn an image into feature maps."""

from collections.abc import Sequence

import numpy as np

from partwise.arrays import Pixels
from partwise.bases.backbone import load_backbone
from partwise.bases.base import Basis, Tap
from partwise.bases.colour import Colour
from partwise.bases.combined import Combined, combine
from partwise.bases.derivatives import derivative_bank
from partwise.bases.eigen import eigenfilter_bank
from partwise.bases.gabor import gabor_bank
from partwise.bases.gradients import Gradients
from partwise.bases.haar import Haar
from partwise.bases.invariants import invariant_bank
from partwise.bases.polar_fourier import polar_fourier_bank
from partwise.bases.radial import with_radial_functions
from partwise.bases.sinusoids import sinusoid_bank
from partwise.bases.transformer import Transformer
from partwise.errors import OptionError

__all__ = ["Basis", "Combined", "Tap", "Transformer", "make_basis", "with_radial_functions"]


def make_basis(names: Sequence[str], crops: Pixels, rng: np.random.Generator) -> Basis:
    """The named bases as one. Those that are fitted learn from `crops`, (N, H, W, 3) examples."""
    return combine([_make_one(name, crops, rng) for name in names])


def _make_one(name: str, crops: Pixels, rng: np.random.Generator) -> Basis:
    match name:
        case "backbone":
            return load_backbone()
        case "eigen":
            return eigenfilter_bank(crops, rng)
        case "gabor":
            return gabor_bank()
        case "invariants":
            return invariant_bank()
        case "derivatives":
            return derivative_bank()
        case "sinusoids":
            return sinusoid_bank()
        case "polar_fourier":
            return polar_fourier_bank()
        case "gradients":
            return Gradients()
        case "colour":
            return Colour()
        case "haar":
            return Haar()
    raise OptionError(f"There is no basis {name!r}.")
