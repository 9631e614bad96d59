"""Chooses the locations that a stage learns from, and says what each should give."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from partwise.arrays import Bools, Floats, Ints, Pixels, Points, Rows, to_points, to_xy
from partwise.bases import Basis
from partwise.bases.sampling import describe
from partwise.classifiers.radial import squared_distances
from partwise.cores import side_by_side
from partwise.data.dataset import Visibility
from partwise.recognisers.parts.crops import Crops, Mark
from partwise.recognisers.parts.recipe import StageRecipe

CLUTTER, COVER, _FIRST_SURFACE = 0, 1, 2  # the filter's first classes
# The height of a part's peak by visibility: a hidden part teaches where it is, but only faintly.
_HEIGHTS = np.array([0, 0.35, 1], np.float32)
_USUAL_PARTS = 16  # more get more samples
_MOST_TARGETS = 12e6  # samples times parts, which bounds memory
_BODY_MARGIN = 0.06  # of the object's size, around the hull of its landmarks
_DIRECTIONS = np.exp(2j * np.pi * np.arange(12) / 12)
_BATCH_PIXELS = 6 * 128**2  # few enough to stay in the cache
BATCHES_AT_ONCE = 8  # each has its own working memory in the runtime


@dataclass(frozen=True, eq=False)
class Samples(Rows):
    """S locations."""

    descriptions: Floats  # (S, F)
    folds: Ints  # (S,)
    # (S,) for the filter: clutter, a cover, a patch of the body, a part, or a sector around it
    classes: Ints
    heat: Floats  # (S, M) the parts' scores
    on_body: Bools  # (S,)
    votes: Floats  # (S, V) what locations on the body should say; may have no columns

    def clutter_like(self, descriptions: Floats, folds: Ints | int) -> "Samples":
        """Samples of clutter, with as many outputs as these."""
        count = len(descriptions)
        return Samples(
            descriptions,
            np.broadcast_to(folds, count),
            np.full(count, CLUTTER),
            np.zeros((count, self.heat.shape[1]), np.float32),
            np.zeros(count, bool),
            np.zeros((count, self.votes.shape[1]), np.float32),
        )


@dataclass(frozen=True, eq=False)
class Locations:
    """Locations in crops, with all that `Samples` holds but their descriptions."""

    crops: Ints  # (S,) ascending
    columns: Ints  # (S,) which of its crop's chosen points each is
    points: Points  # (S,)
    classes: Ints
    heat: Floats
    on_body: Bools
    votes: Floats

    def described(self, basis: Basis, images: Pixels, crop_folds: Ints) -> Samples:
        return self.as_samples(describe_crops(basis, images, self.crops, self.points), crop_folds)

    def as_samples(self, descriptions: Floats, crop_folds: Ints) -> Samples:
        folds = crop_folds[self.crops]
        return Samples(descriptions, folds, self.classes, self.heat, self.on_body, self.votes)


def choose_points(
    crops: Crops, parts: Ints, labelled: int, recipe: StageRecipe, rng: Generator
) -> Points:
    """(N, n) cell centres: on and around the landmarks `parts`, on the body, and anywhere."""
    count, landmarks = crops.landmarks.shape
    wanted = recipe.samples * np.clip(len(parts) / _USUAL_PARTS, 1, 4) ** 0.6
    total = max(round(min(wanted, _MOST_TARGETS / len(parts)) / count), 4)
    near, body = round(0.55 * total), round(0.27 * total)

    def scatter(shape: tuple[int, int]) -> Points:
        return to_points(rng.normal(size=(*shape, 2))) * crops.sizes[:, None]

    odds = np.where(parts < labelled, 1.0, recipe.learned_parts)
    chosen = rng.choice(parts, (count, near), p=odds / odds.sum())
    spread = recipe.blob * rng.choice([0.6, 1.8], (count, near))
    around = np.take_along_axis(crops.landmarks, chosen, 1) + spread * scatter((count, near))
    corners = crops.landmarks[
        np.arange(count)[:, None, None], rng.integers(landmarks, size=(count, body, 3))
    ]
    between = (corners * rng.dirichlet([0.7] * 3, (count, body))).sum(axis=2)
    anywhere = to_points(rng.uniform(0, recipe.side, (count, total - near - body, 2)))
    points = np.hstack([around, between + _BODY_MARGIN * scatter((count, body)), anywhere])
    cells = np.round(to_xy(points) / recipe.stride).clip(0, recipe.side // recipe.stride - 1)
    return to_points(cells * recipe.stride)


def body_distances(landmarks: Points, points: Points) -> Floats:
    """How far (N, n) points lie outside the hulls of (N, L) landmarks; negative inside."""
    reach = (landmarks[..., None] * _DIRECTIONS.conj()).real.max(axis=1)
    return ((points[..., None] * _DIRECTIONS.conj()).real - reach[:, None]).max(axis=2)


def label_points(
    crops: Crops,
    points: Points,
    foreign: Bools,
    parts: Ints,
    labelled: int,
    recipe: StageRecipe,
    rng: Generator,
) -> Locations:
    """Give each point its targets. `foreign` points may show another object of the class."""
    sizes, marks = crops.sizes[:, None], crops.marks_at(points)
    offsets = crops.landmarks[:, None, parts].astype(np.complex64) - points[..., None].astype(
        np.complex64
    )
    blobs = abs(offsets) / (recipe.blob * sizes[..., None]).astype(np.float32)
    outside = body_distances(crops.landmarks, points) / sizes
    # Near a part that was not labelled, nobody knows the right answer.
    unlabelled = crops.visibility[:, None, parts] == Visibility.UNLABELLED
    unknown = (unlabelled & (blobs < 2)).any(axis=2)
    unknown &= unknown.mean() < 0.5
    unknown |= (foreign & (outside > 2 * _BODY_MARGIN)) | (marks == Mark.NEIGHBOUR)
    kept = index, columns = np.nonzero(~unknown)
    offsets, blobs, visibility = (
        offsets[kept],
        blobs[kept],
        crops.visibility.astype(np.int8)[:, parts][index],
    )
    covered = (marks[kept] == Mark.COVER) & (outside[kept] < 2 * _BODY_MARGIN)
    on_body = (outside[kept] < _BODY_MARGIN) & ~covered

    votes = np.hstack([offsets.real, offsets.imag]) / np.float32(recipe.object_px)
    # Locations that see all landmarks at like offsets show one patch of the body, in one view.
    classes = np.full(len(index), CLUTTER)
    classes[on_body] = _FIRST_SURFACE + _clusters(votes[on_body], recipe.surface_classes, rng)
    # Telling a part from each side of the ring around it is what makes its peak sharp.
    nearness = np.where(visibility > Visibility.UNLABELLED, blobs, np.inf)
    nearest, distance = nearness.argmin(axis=1), nearness.min(axis=1)
    to_part = offsets[np.arange(len(index)), nearest]
    if not recipe.orientations:
        sector = (distance > 0.9) * (1 + _bins(to_part, recipe.sectors))
    else:  # the basis doesn't turn with the object, so one mean would be a blur
        centre = offsets.mean(axis=1)
        # Towards the centre; the first part tips the balance for a part that is the centre.
        sector = _bins(centre - to_part + 0.3 * (offsets[:, 0] - centre), recipe.orientations)
    ringed = distance < recipe.ring
    ringed &= (parts[nearest] < labelled) | (labelled < 3) | (recipe.learned_parts == 1)
    firsts = np.array([class_count(part, recipe) for part in range(len(parts))])
    classes[ringed] = (firsts[nearest] + sector)[ringed]
    if recipe.visibility:
        classes[covered] = COVER
        votes = np.hstack([votes, visibility[:, :labelled] != Visibility.HIDDEN], dtype=np.float32)
    heat = np.exp(-np.minimum(blobs**2 / 2, 30)) * _HEIGHTS[visibility]
    return Locations(index, columns, points[kept], classes, heat, on_body, votes)


def class_count(parts: int, recipe: StageRecipe) -> int:
    """How many classes the filter has; or, given a part's index, that part's first class."""
    each = max(1 + recipe.sectors, recipe.orientations)
    return _FIRST_SURFACE + recipe.surface_classes + parts * each


def without_surfaces(classes: Ints, recipe: StageRecipe) -> Ints:
    """With patches of the body as clutter: those of one labelling are not another's."""
    on_surface = (classes >= _FIRST_SURFACE) & (classes < class_count(0, recipe))
    return np.where(on_surface, CLUTTER, classes)


def crops_a_batch(side: int) -> int:
    return max(2, _BATCH_PIXELS // side**2)


def describe_crops(basis: Basis, images: Pixels, crops: Ints, points: Points) -> Floats:
    """(S, F) descriptions of points in the images `crops`, which ascend."""
    described = np.empty((len(points), sum(tap.size for tap in basis.taps)), np.float32)
    batch = crops_a_batch(images.shape[1])

    def describe_batch(start: int) -> None:
        rows = slice(*np.searchsorted(crops, [start, start + batch]))
        maps = basis.maps(images[start : start + batch])
        describe(maps, basis.taps, crops[rows] - start, to_xy(points[rows]), out=described[rows])

    side_by_side(describe_batch, range(0, len(images), batch), BATCHES_AT_ONCE)
    return described


def _bins(directions: Points, count: int) -> Ints:
    """Which of `count` equal sectors each direction lies in."""
    return np.floor(np.angle(directions) / (2 * np.pi) * count).astype(int) % count


def _clusters(rows: Floats, count: int, rng: Generator) -> Ints:
    """A few rounds of k-means on a subset: the classes need only be compact, not the best."""
    subset = rows[rng.permutation(len(rows))[: 40 * count]]
    centres = subset[:count]
    for _ in range(4):
        members = np.eye(len(centres), dtype=rows.dtype)[
            squared_distances(subset, centres).argmin(1)
        ]
        sizes = members.sum(axis=0)[:, None]
        centres = np.where(sizes > 0, members.T @ subset / np.maximum(sizes, 1), centres)
    return squared_distances(rows, centres).argmin(axis=1)
