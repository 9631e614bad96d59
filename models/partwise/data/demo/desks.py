"""The surfaces that the demo's things lie on."""

from functools import cache

import cv2
import numpy as np

from partwise.arrays import Floats, Pixels

SIDE = 800  # of a surface's tile, which is mirrored to fill larger scenes


def _noise(rng: np.random.Generator, across: int, down: int) -> Floats:
    """Smooth noise with about that many bumps each way."""
    grid = rng.standard_normal((down, across), np.float32)
    return np.asarray(cv2.resize(grid, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC))


def _tinted(shade: Floats, colour: tuple[int, int, int]) -> Pixels:
    return np.asarray(cv2.merge([cv2.convertScaleAbs(shade, alpha=level) for level in colour]))


def _wood(rng: np.random.Generator, colour: tuple[int, int, int]) -> Pixels:
    rows = np.arange(SIDE, dtype=np.float32)[:, None]
    rings = (rows / 17 + 1.3 * _noise(rng, 3, 9) + 0.05 * _noise(rng, 24, 90)) % 1
    shade = 1.02 - 0.13 * rings**3 + 0.035 * _noise(rng, 4, 40) + 0.028 * _noise(rng, 36, 600)
    shade *= rng.uniform(0.93, 1.05, 4).astype(np.float32).repeat(SIDE // 4)[:, None]
    shade[SIDE // 4 :: SIDE // 4] *= 0.6
    return _tinted(shade, colour)


def _cutting_mat(rng: np.random.Generator, colour: tuple[int, int, int]) -> Pixels:
    mat = _tinted(1 + 0.03 * _noise(rng, 7, 7) + 0.025 * _noise(rng, 400, 400), colour)
    for step, lift in ((25, 22), (125, 42)):
        mat[::step] += lift
        mat[:, ::step] += lift
    pale = [level + 60 for level in colour]
    cv2.line(mat, (0, 0), (SIDE, SIDE), pale, 1, cv2.LINE_AA)
    cv2.circle(mat, (375, 375), 250, pale, 1, cv2.LINE_AA)
    return mat


def _brushed_steel(rng: np.random.Generator, colour: tuple[int, int, int]) -> Pixels:
    return _tinted(1 + 0.05 * _noise(rng, 5, 2) + 0.022 * _noise(rng, 14, SIDE), colour)


def _stone(rng: np.random.Generator, colour: tuple[int, int, int]) -> Pixels:
    return _tinted(1 + 0.022 * np.sum([_noise(rng, n, n) for n in (6, 24, 110, 420)], 0), colour)


_SURFACES = (
    (_wood, (212, 176, 130)),
    (_wood, (132, 92, 62)),
    (_cutting_mat, (38, 104, 88)),
    (_cutting_mat, (58, 70, 88)),
    (_brushed_steel, (172, 178, 186)),
    (_stone, (214, 210, 200)),
)


@cache
def _surface(index: int) -> Pixels:
    draw, colour = _SURFACES[index]
    return draw(np.random.default_rng(index), colour)


def desk(rng: np.random.Generator, width: int, height: int) -> Pixels:
    """A view of one of the surfaces, from any side."""
    surface = _surface(int(rng.integers(len(_SURFACES))))
    view = cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(0, 360), 0.9)
    view[:, 2] += (SIDE - np.array([width, height])) / 2 + rng.uniform(-60, 60, 2)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(
        cv2.warpAffine(surface, view, (width, height), flags=flags, borderMode=cv2.BORDER_REFLECT)
    )
