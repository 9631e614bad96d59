"""Learns the template of a rigid, flat class, and keeps it if held-out photos gain by it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from partwise.arrays import Bools, Floats, Ints, Pixels, Points, Rows, to_points, to_xy
from partwise.data.dataset import Photo, Visibility
from partwise.data.images import open_photo
from partwise.geometry.edges import ON_EDGE_PX, Edges, displacements, gradient, sample, smoothed
from partwise.geometry.frames import Frames
from partwise.geometry.shapes import spread_out
from partwise.recognisers.framework.canvas import Canvas, middle
from partwise.recognisers.parts.class_data import ClassData
from partwise.recognisers.parts.class_training import ClassFit
from partwise.recognisers.parts.part_calibration import Trials, scene_trials
from partwise.recognisers.parts.recipe import FOLDS
from partwise.recognisers.parts.second_look import crop_frames
from partwise.recognisers.parts.symmetry_training import symmetry_of_edges
from partwise.recognisers.parts.template import Template, crop_side
from partwise.turned_box import CORNERS

_RIGID = 0.025  # of the size: how far the labels of a rigid class lie from their mean, at most
_FOUND = 0.1  # and how far from its labels an object may be found, to serve as a view
# Of held-out objects must fit. With fewer, answers would jump between refined and not.
_FITTED = 0.9
_OBJECT_PX = 32.0, 256.0
_MOST_VIEWS, _MOST_EDGES, _MOST_PART_EDGES, _FEWEST_EDGES = 18, 320, 48, 30
_FEWEST_PHOTOS = 3  # for held-out ones to say anything
_MOST_SIDE_PHOTOS = 60  # that are checked for objects on their backs
_BOX_MARGIN_PX = 3
_FAINTEST, _LEAST_SLOPE = 0.25, 1.5  # of the steepest edges' slope; and in grey levels a pixel
_STEADY = 0.7  # the share of views that must show an edge
_DEPENDABLE = 0.95  # and a part, for its absence to mean anything
# A part's own edges are the nearest that fix it in every direction as well as this many would
# head-on, and those a little beyond them. Lengths are shares of the object's size.
_FIXING_EDGES, _PART_RADIUS, _PART_REACH = 5.0, 0.25, 0.15
_PIXEL_CENTRE = -0.5
_CENTRAL = 0.9  # of a part's edges fit it after half a turn, if it is the centre of something
_LOOK_ALIKE = 0.6  # a part's match elsewhere on the object, which bounds how far it is sought


@dataclass(frozen=True, eq=False)
class _Views(Rows):
    """N objects, each cropped upright where the second look found it. Points are in that frame."""

    images: Floats  # (N, side, side)
    inside: Bools  # (N, side, side) within the label's box
    found: Points  # (N, L)
    labelled: Points  # (N, L)
    visible: Bools  # (N, K)
    folds: Ints  # (N,)
    diagonals: Points  # (N,) a step of one pixel to the right and one down in the photo


def with_template(fit: ClassFit, symmetry: int) -> tuple[ClassFit, dict[str, float]]:
    """The fit with a template, if one helps; and the held-out errors in pixels that chose.

    `symmetry` is the order that was declared, or 0.
    """
    data, findings = fit.data, fit.findings
    shape, known = data.shape, data.examples.visibility[:, : data.shape.labelled] > 0
    deviations = abs(data.examples.shapes - shape.mean)[:, : shape.labelled][known]
    if (
        not (shape.aligned and findings)
        or data.object_class.parts_xyz_mm
        or np.median(deviations) > _RIGID
    ):
        return fit, {}
    trials = Trials.join([scene_trials(data, *pair) for pair in findings.items()])
    trials = trials[np.median(trials.errors, axis=1) < _FOUND]
    examples, found = trials.examples, trials.parts
    # Near-copies of one photo are not searched. Their labels still show whether a template fits.
    if untested := len(findings) < _FEWEST_PHOTOS:
        examples = np.array(list(data.example_of.values()))
        found = data.landmarks[examples, : shape.labelled]
    if len(set(data.folds[examples].tolist())) < 2:
        return fit, {}
    chosen = np.unique(np.linspace(0, len(examples) - 1, _MOST_VIEWS).round().astype(int))
    object_px = float(np.clip(shape.size_px, *_OBJECT_PX))
    views = _cut_views(data, examples[chosen], found[chosen], object_px)
    if not (template := _learn(views, object_px)):
        return fit, {}
    by_fold = [_learn(views[views.folds != fold], object_px) for fold in range(FOLDS)]
    parts = slice(shape.labelled)
    places, fitted = np.stack([views.found[:, parts]] * 2), 0.0
    for fold, own in enumerate(by_fold):
        if own and (rows := views.folds == fold).any():
            seen = own.read(views.images[rows], views.found[rows])
            shifts = own.label_shift * seen.fitted * views.diagonals[rows]
            places[1, rows] = seen.parts + shifts[:, None]
            fitted += float(seen.fitted.sum() / len(rows))
    errors = abs(places - views.labelled[:, parts]) * 2**0.5 / abs(views.diagonals)[:, None]
    plain, refined = errors[:, views.visible].mean(axis=1).tolist()
    if (untested or refined < plain) and fitted >= _FITTED:
        scarce = len({photo for photo, _ in data.sources if not photo.made_up}) < _FEWEST_PHOTOS
        undecided = scarce and not symmetry and not shape.turn_idx
        if undecided and (turn_idx := symmetry_of_edges(data, template)):
            fit = _with_turn(fit, turn_idx)
        pairs = zip(fit.detectors, [*by_fold, template], strict=True)
        sided = not _shows_both_sides(replace(template, one_sided=True), data)
        # The corner of a turned box may lie in the air, where only the whole outline can place it.
        leeway = 1.0 if data.object_class.parts == CORNERS else template.min_deviation
        detectors = [
            replace(each, template=own and replace(own, one_sided=sided, min_deviation=leeway))
            for each, own in pairs
        ]
        findings = {
            scene: replace(each, detector=detectors[scene.fold]).measured(open_photo(scene.photo))
            for scene, each in findings.items()
        }
        fit = replace(fit, detectors=detectors, findings=findings)
    return fit, {"plain": round(plain, 3), "refined": round(refined, 3), "fitted": round(fitted, 2)}


def _with_turn(fit: ClassFit, turn_idx: tuple[int, ...]) -> ClassFit:
    """What was learned stands. Only the parts' names in replies follow the symmetry."""
    cls = replace(fit.data.object_class, turn_idx=turn_idx)
    data = replace(fit.data, object_class=cls, shape=replace(fit.data.shape, turn_idx=turn_idx))
    detectors = [
        replace(each, object_class=cls, shape=replace(each.shape, turn_idx=turn_idx))
        for each in fit.detectors
    ]
    return replace(fit, data=data, detectors=detectors)


def _shows_both_sides(template: Template, data: ClassData) -> bool:
    """Whether mirror images are learned, or some of the labelled objects are such."""
    if data.shape.flip_idx is not None:
        return True
    landmarks, sizes = data.landmarks, abs(data.examples.axes)
    photos = [photo for photo, _ in data.sources]
    for photo in list(dict.fromkeys(photos))[:_MOST_SIDE_PHOTOS]:
        rows = np.array([each is photo for each in photos])
        canvas = Canvas(open_photo(photo), template.object_px / sizes[rows].min())
        seen = template(canvas, data.shape, landmarks[rows])
        if template.are_mirrored(canvas, data.shape, landmarks[rows], seen.support).any():
            return True
    return False


def _cut_views(data: ClassData, examples: Ints, found: Points, object_px: float) -> _Views:
    shape, side = data.shape, crop_side(object_px)
    frames = shape.frames(found)
    images: dict[int, Pixels] = {}
    by_photo: dict[Photo, list[int]] = {}
    for row, example in enumerate(examples.tolist()):
        by_photo.setdefault(data.sources[example][0], []).append(row)
    for photo, rows in by_photo.items():
        canvas = Canvas(open_photo(photo), object_px / abs(frames.axes[rows]).min())
        images.update(zip(rows, crop_frames(canvas, frames[rows], object_px, side), strict=True))

    def in_frames(landmarks: Points) -> Points:
        return shape.exchange_sides(frames.from_photo(landmarks), frames.mirrored)

    boxes = np.array([data.sources[example][1].box_xywh for example in examples])
    return _Views(
        smoothed([images[row] for row in range(len(examples))]),
        _box_masks(boxes, frames, object_px),
        np.hstack([in_frames(found), np.tile(shape.mean[shape.labelled :], (len(found), 1))]),
        in_frames(data.landmarks[examples]),
        data.examples.visibility[examples, : shape.labelled] == Visibility.VISIBLE,
        data.folds[examples],
        frames.from_photo(frames.centres[:, None] + 1 + 1j)[:, 0],
    )


def _box_masks(boxes: Floats, frames: Frames, object_px: float) -> Bools:
    side = crop_side(object_px)
    corners = to_points(boxes[:, None, :2] + boxes[:, None, 2:] * [[0, 0], [1, 0], [1, 1], [0, 1]])
    outlines = to_xy(middle(side) + object_px * frames.from_photo(corners)).round().astype(np.int32)
    masks = np.zeros((len(boxes), side, side), np.uint8)
    for mask, outline in zip(masks, outlines, strict=True):
        cv2.fillConvexPoly(mask, outline, 1)
        cv2.polylines(mask, [outline], True, 1, 2 * _BOX_MARGIN_PX)
    return masks > 0


def _learn(views: _Views, object_px: float) -> Template | None:
    """Align the views by the edges of their mean, which sharpens it, and keep the steady edges."""
    inside, count = views.inside.mean(axis=0) >= _STEADY, views.visible.shape[1]
    steps = (np.arange(len(inside)) - middle(len(inside)).real) / object_px
    grid = (steps + 1j * steps[:, None]).astype(np.complex64)
    landmarks = views.labelled.mean(axis=0)
    no_parts = np.zeros((count, 1), complex), np.zeros((count, 1), complex)
    unsought = np.zeros(count, int), np.zeros(count, bool)
    # The labels give the first alignment: a shift, and a turn and scale.
    terms = np.column_stack([np.ones(len(landmarks)), landmarks])
    warps = object_px * (views.labelled - landmarks) @ np.linalg.pinv(terms).T
    for _ in range(2):
        moves = displacements(warps[:, None].astype(np.complex64), grid)
        aligned = sample(views.images, middle(len(grid)) + object_px * grid + moves)
        mean = aligned.mean(axis=0)
        edges = _edges_of(mean, inside, grid)
        if len(edges.points) < _FEWEST_EDGES:
            return None
        template = Template(object_px, edges.points, edges.slopes, landmarks, *no_parts, *unsought)
        warps, left, _ = template.align(views.images)
    near = abs(left) < ON_EDGE_PX + 0.5  # the points are still on whole pixels
    steady = near.mean(axis=0) >= _STEADY
    if steady.sum() < _FEWEST_EDGES:
        return None
    shifts = np.nanmedian(np.where(near, left, np.nan)[:, steady], axis=0)
    edges = Edges(
        edges.points[steady] + edges.normals[steady] * shifts / object_px, edges.slopes[steady]
    )

    moved = views.labelled - displacements(warps, views.labelled) / object_px
    moved = views.labelled - displacements(warps, moved) / object_px  # the warps' inverses
    landmarks = _median(moved)
    offsets, slopes = _padded([_own_edges(edges, part, object_px) for part in landmarks[:count]])
    spread = edges[_thinned(edges, _MOST_EDGES)]
    template = Template(
        object_px,
        spread.points.astype(np.complex64),
        spread.slopes,
        landmarks,
        offsets,
        slopes,
        *unsought,
    )
    reach = np.array([_reach(template, mean, part) for part in range(count)])
    template = replace(template, part_reach=reach)
    if _from_pixel_centres(template, mean, moved[:, :count], views):
        true = _median(moved - _PIXEL_CENTRE * views.diagonals[:, None])
        offsets = template.part_points - (true - landmarks)[:count, None]
        template = replace(template, landmarks=true, part_points=offsets, label_shift=_PIXEL_CENTRE)
    shown = template.read(views.images, views.found).shown & views.visible
    return replace(template, dependable=shown.sum(axis=0) > _DEPENDABLE * views.visible.sum(axis=0))


def _from_pixel_centres(template: Template, mean: Floats, parts: Points, views: _Views) -> bool:
    """Whether the (N, K) labelled parts count from the first pixel's centre, and not its corner.

    The half pixel between the two doesn't turn with the object. So it shows where objects lie at
    several angles, and at a part that is the centre of something, as of a hole.
    """
    usual = template.landmarks[None, : parts.shape[1]]
    turned = replace(template, part_points=-template.part_points, part_slopes=-template.part_slopes)
    opposite, shares = turned.fit_parts(mean[None], usual, turned.part_points[None], np.ones(1))

    def misfit(shift: float) -> float:
        true = parts - shift * views.diagonals[:, None]
        wanted = np.where(shares > _CENTRAL, (usual + opposite) / 2, true.mean(axis=0))
        return float(abs(true - wanted)[views.visible].mean())

    return misfit(_PIXEL_CENTRE) < 0.7 * misfit(0) - 0.1 * abs(views.diagonals).mean()


def _median(points: Points) -> Points:
    return to_points(np.median(to_xy(points), axis=0)).astype(np.complex64)


def _edges_of(image: Floats, inside: Bools, grid: Points) -> Edges:
    slopes = gradient(image)
    high = (
        max(_FAINTEST * np.quantile(abs(slopes)[inside], 0.98), _LEAST_SLOPE) if inside.any() else 1
    )
    across, down = (np.rint(32 * each).astype(np.int16) for each in (slopes.real, slopes.imag))
    ridges = cv2.Canny(across, down, 32 * 0.7 * high, 32 * high, L2gradient=True)
    edges = Edges(grid, slopes)[(ridges > 0) & inside & (abs(grid) < 1)]
    return edges[_thinned(edges, 6 * _MOST_EDGES)]


def _thinned(edges: Edges, most: int) -> Ints:
    """At most so many, evenly along the raster."""
    count = len(edges.points)
    return np.linspace(0, count - 1, min(count, most)).astype(int)


def _own_edges(edges: Edges, part: complex, object_px: float) -> Edges:
    """A part's own edges, from the part; none if the nearby ones can't fix its place."""
    nearest = edges[np.argsort(abs(edges.points - part))]
    offsets = nearest.points - part
    # The lesser eigenvalue of the sum of the normals' outer products.
    weakest = (np.arange(1, len(offsets) + 1) - abs(np.cumsum(nearest.normals**2))) / 2
    radius = abs(offsets[weakest >= _FIXING_EDGES]).min(initial=np.inf)
    own = (abs(offsets) <= 1.1 * radius + 1.5 / object_px) & (radius < _PART_RADIUS)
    edges = Edges(offsets, nearest.slopes)[own]
    if not own.any():
        return edges
    return edges[spread_out(abs(edges.points[:, None] - edges.points), _MOST_PART_EDGES)]


def _padded(sets: Sequence[Edges]) -> Points:
    """(2, K, P) points and slopes."""
    table = np.zeros((2, len(sets), max(1, *(len(each.points) for each in sets))), np.complex64)
    for row, each in enumerate(sets):
        table[:, row, : len(each.points)] = each.points, each.slopes
    return table


def _reach(template: Template, mean: Floats, part: int) -> int:
    """How far a part may be sought: half the way to the nearest thing that looks like it."""
    if not template.part_slopes[part].any():
        return 0
    most = round(_PART_REACH * template.object_px)
    shifts, scores = template.part_matches(mean, part, template.landmarks[part], 1, 2 * most)
    others = abs(shifts[(scores > _LOOK_ALIKE) & (abs(shifts) > 4)])
    return int(others.min(initial=2 * most) // 2)
