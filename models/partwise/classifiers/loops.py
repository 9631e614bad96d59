"""The loops that NumPy can't express, compiled by Numba. Import this only when one is needed.

Each loop adds the results for the rows `X` to `out`. They release the GIL, and `run` spreads rows
over threads: Numba's own `parallel=True` can abort a process that calls it from two threads.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numba import njit

from partwise.arrays import Floats, Ints
from partwise.threads import core_count

# Fewer rows than this are done before a thread has started.
_ROWS_A_THREAD = 512
# Rows that go through one feature's or tree's arrays together, while those are in the cache.
_BLOCK = 256


def run(loop: Callable[..., None], X: Floats, columns: int, *arrays: Any) -> Floats:
    """The (n, columns) results of a loop of this module, computed on all cores."""
    X, out = np.ascontiguousarray(X), np.zeros((len(X), columns))
    threads = min(core_count(), len(X) // _ROWS_A_THREAD) if len(X) >= 2 * _ROWS_A_THREAD else 1
    if threads == 1:
        loop(X, out, *arrays)
        return out
    shares = zip(np.array_split(X, threads), np.array_split(out, threads), strict=True)
    with ThreadPoolExecutor(threads) as pool:
        for done in [pool.submit(loop, *share, *arrays) for share in shares]:
            done.result()
    return out


def intersect(X: Floats, Z: Floats) -> Floats:
    """The (n, m) intersection kernel Σ_j min(x_j, z_j)."""
    return run(_sum_minima, X, len(Z), np.ascontiguousarray(Z, X.dtype))


@njit(cache=True, nogil=True, fastmath={"reassoc", "nnan", "nsz"})
def _sum_minima(X: Floats, out: Floats, Z: Floats) -> None:
    for start in range(0, len(X), 16):
        for other in range(len(Z)):
            for row in range(start, min(start + 16, len(X))):
                total = 0.0
                for feature in range(X.shape[1]):
                    total += min(X[row, feature], Z[other, feature])
                out[row, other] = total


@njit(cache=True, nogil=True)
def walk_trees(
    X: Floats,
    out: Floats,
    roots: Ints,
    features: Ints,
    thresholds: Floats,
    children: Ints,
    shares: Floats,
) -> None:
    """See `ForestScorer`."""
    for start in range(0, len(X), _BLOCK):
        for root in roots:
            for row in range(start, min(start + _BLOCK, len(X))):
                link = root
                while link >= 0:
                    link = children[link, int(X[row, features[link]] > thresholds[link])]
                for column in range(out.shape[1]):
                    out[row, column] += shares[-1 - link, column]


@njit(cache=True, nogil=True)
def sum_pieces(X: Floats, out: Floats, knots: Floats, pieces: Floats) -> None:
    """See `IntersectionScorer`."""
    values, places = np.empty(_BLOCK), np.empty(_BLOCK, np.uint64)
    for start in range(0, len(X), _BLOCK):
        count = min(_BLOCK, len(X) - start)
        for feature in range(X.shape[1]):
            line = knots[feature]
            for row in range(count):
                values[row], places[row] = X[start + row, feature], 0
            # The rows bisect in step and without branches, so their memory reads overlap.
            length = len(line)
            while length > 1:
                half = np.uint64(length // 2)
                for row in range(count):
                    places[row] += half * np.uint64(line[places[row] + half] < values[row])
                length -= length // 2
            for row in range(count):
                piece = places[row] + np.uint64(line[places[row]] < values[row])
                for column in range(out.shape[1]):
                    offset = pieces[feature, piece, 0, column]
                    slope = pieces[feature, piece, 1, column]
                    out[start + row, column] += offset + slope * values[row]


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def sum_tables(X: Floats, out: Floats, low: Floats, rate: Floats, table: Floats) -> None:
    """See `TableScorer`."""
    steps = table.shape[2] - 1
    cells, shares = np.empty(X.shape[1], np.uint32), np.empty(X.shape[1], np.float32)
    for row in range(len(X)):
        for feature in range(X.shape[1]):
            place = (X[row, feature] - low[feature]) * rate[feature]
            place = min(place, steps) if place > 0 else 0.0  # NaN too stays inside the table
            cells[feature] = min(int(place), steps - 1)
            shares[feature] = place - cells[feature]
        for column in range(out.shape[1]):
            total = 0.0
            for feature in range(X.shape[1]):
                left = table[feature, column, cells[feature]]
                right = table[feature, column, cells[feature] + np.uint32(1)]
                total += left + (right - left) * shares[feature]
            out[row, column] = total
