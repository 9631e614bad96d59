"""Differential invariants: nine functions of the local jet that turning the image leaves alone.

They carry the same information as the polynomials of Schmid and Mohr (1997), but each is of the
first degree in the image, so that none swamps the others where contrast is high.
"""

from dataclasses import dataclass

import numpy as np

from partwise.arrays import Floats, check_shapes
from partwise.bases.bank import NonlinearBank
from partwise.bases.derivatives import jet_kernels

WIDTHS = tuple(np.linspace(0.15, 0.5, 10))
_LEAST_SLOPE = 0.05  # below this the gradient's direction is noise, and what needs it fades out


@dataclass(frozen=True, eq=False)
class Invariants(NonlinearBank):
    """L, the slope, the Laplacian, the saddle's size, and five derivatives along the gradient."""

    def __post_init__(self) -> None:
        check_shapes(self, kernels="N 10 S S")
        super().__post_init__()

    @property
    def outputs(self) -> int:
        return 9

    def outputs_of(self, responses: Floats) -> Floats:
        level, x, y, xx, xy, yy, xxx, xxy, xyy, yyy = responses
        # Turning the image by θ multiplies these by e^iθ, e^2iθ, e^iθ and e^3iθ.
        gradient = x + 1j * y
        saddle = (xx - yy) + 2j * xy
        skew = (xxx + xyy) + 1j * (xxy + yyy)
        trefoil = (xxx - 3 * xyy) + 1j * (3 * xxy - yyy)
        slope = np.abs(gradient)
        back = gradient.conj() * (1 / np.sqrt(slope**2 + _LEAST_SLOPE**2))
        twice = back * back
        bend, skew, trefoil = saddle * twice, skew * back, trefoil * twice * back
        second = [xx + yy, np.abs(saddle), bend.real]
        return np.stack([level, slope, *second, skew.real, skew.imag, trefoil.real, trefoil.imag])


def invariant_bank() -> Invariants:
    """10 scales, each with 9 invariants."""
    return Invariants(np.array([jet_kernels(width) for width in WIDTHS], np.float32))
