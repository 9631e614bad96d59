"""Gaussian derivatives up to the third order: the local jet."""

import numpy as np
from numpy.polynomial.hermite_e import HermiteE

from partwise.arrays import Floats
from partwise.bases.bank import RADIUS, FilterBank, offsets, window, without_mean

WIDTHS = tuple(np.geomspace(0.15, 0.5, 5))
# Times differentiated by x and by y: L, Lx, Ly, Lxx, Lxy, Lyy, Lxxx, Lxxy, Lxyy, Lyyy.
ORDERS = tuple((order - by_y, by_y) for order in range(4) for by_y in range(order + 1))


def derivative_bank() -> FilterBank:
    """5 widths, each with the 10 derivatives of `ORDERS`."""
    return FilterBank(np.array([jet_kernels(width) for width in WIDTHS], np.float32))


def jet_kernels(width: float) -> Floats:
    """(10, 15, 15): the derivatives in units of σ. L is measured from the whole patch's mean."""
    gaussian = window(width) / window(width).sum()
    at = offsets() / (width * RADIUS)
    kernels = np.array(
        [HermiteE.basis(x)(at.real) * HermiteE.basis(y)(at.imag) * gaussian for x, y in ORDERS]
    )
    return np.concatenate(
        [without_mean(kernels[:1], window(np.inf)), without_mean(kernels[1:], gaussian)]
    )
