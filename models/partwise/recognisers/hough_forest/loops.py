"""Growing trees and casting votes, compiled by Numba.

The loops release the GIL and are spread over threads by their callers. Numba's own `parallel=True`
aborts a process that calls it from two threads, unless TBB or OpenMP happens to be installed.
"""

import numpy as np
from numba import njit

from partwise.arrays import Floats, Ints

MAX_DEPTH = 18
_MIN_LEAF = 10
_TESTS = 48  # tried at a node
_NODE_SAMPLE = 192  # the patches that a node's tests are tried on
_WALKERS = 128
_PURE = 0.95  # from this share of object patches, a node only sorts their offsets
_X_LOG_X = np.arange(_NODE_SAMPLE + 1) * np.log(np.maximum(np.arange(_NODE_SAMPLE + 1), 1))


@njit(cache=True, nogil=True)
def grow_tree(
    patches: Floats, labels: Ints, offsets: Floats, rng: np.random.Generator
) -> tuple[Ints, Floats, Ints, Ints, Ints]:
    """Grow one tree on (N, D) patches of labels 0 (clutter) and up, with (N, 2) offsets.

    Returns the splits' features, thresholds and (S, 2) children, linked as in `ForestScorer`; then
    the patches in the order of their leaves, and the (L, 2) range of each leaf in that order.
    """
    order = np.arange(len(patches))
    most = len(patches) + 1
    features, thresholds = np.zeros(most, np.int32), np.zeros(most, np.float32)
    children, ranges = np.zeros((most, 2), np.int32), np.zeros((most, 2), np.int32)
    splits = leaves = 0
    waiting = [(0, len(order), 0, most - 1, 0)]  # the root's link goes to a spare row
    while waiting:
        start, end, depth, parent, side = waiting.pop()
        members, feature, threshold = order[start:end], -1, 0.0
        objects = int(np.count_nonzero(labels[members]))
        if depth < MAX_DEPTH and objects and len(members) >= 2 * _MIN_LEAF:
            by_offset = objects >= 2 * _MIN_LEAF and rng.random() < 0.5
            if objects > _PURE * len(members) and _one_class(labels[members]):
                by_offset = True
            feature, threshold = _best_test(patches, labels, offsets, members, by_offset, rng)
        if feature < 0:
            ranges[leaves] = start, end
            leaves += 1
            children[parent, side] = -leaves
            continue
        middle = start
        for index in range(start, end):
            if patches[order[index], feature] <= threshold:
                order[index], order[middle] = order[middle], order[index]
                middle += 1
        features[splits], thresholds[splits], children[parent, side] = feature, threshold, splits
        waiting.append((middle, end, depth + 1, splits, 1))
        waiting.append((start, middle, depth + 1, splits, 0))
        splits += 1
    return features[:splits], thresholds[:splits], children[:splits], order, ranges[:leaves]


@njit(cache=True, nogil=True)
def _one_class(labels: Ints) -> bool:
    highest = labels.max()
    return bool(((labels == 0) | (labels == highest)).all())


# No fastmath: freshly compiled code would round otherwise than cached, and grow other trees.
@njit(cache=True, nogil=True)
def _best_test(
    patches: Floats,
    labels: Ints,
    offsets: Floats,
    members: Ints,
    by_offset: bool,
    rng: np.random.Generator,
) -> tuple[int, float]:
    """The random test that leaves the least uncertainty, or feature −1 if none splits the node."""
    count = min(len(members), _NODE_SAMPLE)
    if count < len(members):
        members = members[(rng.random(count) * len(members)).astype(np.int64)]
    features = (rng.random(_TESTS) * patches.shape[1]).astype(np.uint32)
    thresholds = np.empty(_TESTS, np.float32)
    for test in range(_TESTS):
        thresholds[test] = patches[members[int(rng.random() * count)], features[test]]

    # For each label: its count and its offsets' sums, over all members and above each threshold.
    total = np.zeros((labels[members].max() + 1, 3), np.float32)
    above = np.zeros((len(total), 3, _TESTS), np.float32)
    passed = np.empty(_TESTS, np.float32)
    for member in members:
        patch, label = patches[member], labels[member]
        for test in range(_TESTS):
            passed[test] = patch[features[test]] > thresholds[test]
        for term in range(3 if by_offset and label else 1):
            value = offsets[member, term - 1] if term else np.float32(1)
            total[label, term] += value
            for test in range(_TESTS):
                above[label, term, test] += value * passed[test]

    best, least = -1, 1e30
    for test in range(_TESTS):
        upper = above[:, 0, test].sum()
        if min(upper, count - upper) < _MIN_LEAF:
            continue
        cost = 0.0 if by_offset else _x_log_x(upper) + _x_log_x(count - upper)
        for label in range(int(by_offset), len(total)):
            n, x, y = above[label, 0, test], above[label, 1, test], above[label, 2, test]
            rest, rest_x, rest_y = total[label, 0] - n, total[label, 1] - x, total[label, 2] - y
            if by_offset:  # Σ|d − mean d|² on both sides, less Σ|d|², which no test changes
                cost -= (x * x + y * y) / max(n, 1) + (rest_x**2 + rest_y**2) / max(rest, 1)
            else:  # |A| × entropy, on both sides
                cost -= _x_log_x(n) + _x_log_x(rest)
        if cost < least:
            best, least = test, cost
    return (-1, 0.0) if best < 0 else (int(features[best]), float(thresholds[best]))


@njit(cache=True, nogil=True)
def _x_log_x(count: float) -> float:
    return _X_LOG_X[int(count)]


@njit(cache=True, nogil=True)
def find_leaves(
    patches: Floats, out: Floats, roots: Ints, features: Ints, thresholds: Floats, children: Ints
) -> None:
    """Write the (N, T) leaves that (N, D) patches reach. See `partwise.classifiers.loops.run`."""
    for tree, root in enumerate(roots):
        for start in range(0, len(patches), _WALKERS):
            links = np.full(min(_WALKERS, len(patches) - start), root, np.int32)
            # The patches descend in step, so that their reads of memory overlap.
            for _ in range(MAX_DEPTH):
                for walker, link in enumerate(links):
                    if link >= 0:
                        upper = patches[start + walker, features[link]] > thresholds[link]
                        links[walker] = children[link, int(upper)]
            for walker, link in enumerate(links):
                out[start + walker, tree] = -1 - link


@njit(cache=True, nogil=True)
def cast_votes(
    leaves: Ints, weights: Floats, classes: Ints, votes: Floats, bins: int, maps: Floats
) -> None:
    """Add the votes of (h, w, T) leaves to (K, h × bins, w × bins) maps.

    A leaf has one weight and V votes: a class each, and an offset in cells to the object's centre.
    """
    _, height, width = maps.shape
    for row, column, tree in np.ndindex(leaves.shape):
        leaf = leaves[row, column, tree]
        if weights[leaf] == 0:
            continue
        for vote in range(votes.shape[1]):
            x = (column + votes[leaf, vote, 0]) * bins + 0.5
            y = (row + votes[leaf, vote, 1]) * bins + 0.5
            if 0 <= x < width and 0 <= y < height:
                maps[classes[leaf, vote], int(y), int(x)] += weights[leaf]


@njit(cache=True, nogil=True)
def trace_votes(
    leaves: Ints,
    weights: Floats,
    classes: Ints,
    votes: Floats,
    peak_classes: Ints,
    peaks_xy: Floats,
    reach_xy: Ints,
    radius: float,
) -> tuple[Floats, Floats]:
    """Who voted for each of N peaks, and for what. All is in cells.

    Returns the (N, 2·reach_y + 1, 2·reach_x + 1) weight that each cell around a peak gave it, and
    the (N, 4) weighted sums of those votes: their x and y less the peak's, and their log sides.
    """
    across, down = reach_xy
    given = np.zeros((len(peaks_xy), 2 * down + 1, 2 * across + 1), np.float32)
    sums = np.zeros((len(peaks_xy), 4))
    for peak, (x, y) in enumerate(peaks_xy):
        top, left = int(y) - down, int(x) - across
        for row in range(max(top, 0), min(top + given.shape[1], leaves.shape[0])):
            for column in range(max(left, 0), min(left + given.shape[2], leaves.shape[1])):
                for leaf in leaves[row, column]:
                    if weights[leaf] == 0:
                        continue
                    for vote in range(votes.shape[1]):
                        dx, dy = column + votes[leaf, vote, 0] - x, row + votes[leaf, vote, 1] - y
                        nearness = 1 - (dx * dx + dy * dy) / radius**2
                        if nearness > 0 and classes[leaf, vote] == peak_classes[peak]:
                            weight = nearness * weights[leaf]
                            given[peak, row - top, column - left] += weight
                            sums[peak, 0] += weight * dx
                            sums[peak, 1] += weight * dy
                            sums[peak, 2] += weight * votes[leaf, vote, 2]
                            sums[peak, 3] += weight * votes[leaf, vote, 3]
    return given, sums
