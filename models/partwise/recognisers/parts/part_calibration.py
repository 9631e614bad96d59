"""Learns from held-out objects how far to trust a part, and a pose in 3-D."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from partwise.arrays import Bools, Floats, Ints, Points, Rows, to_xy
from partwise.bases import Basis
from partwise.cores import side_by_side
from partwise.data.dataset import Visibility
from partwise.geometry.frames import Frames
from partwise.geometry.pose import PoseCalibration, pose_error, solve_pose
from partwise.geometry.shapes import ShapeModel
from partwise.geometry.symmetry import nearest_namings
from partwise.recognisers.framework.canvas import middle
from partwise.recognisers.parts.class_data import ClassData
from partwise.recognisers.parts.crops import Crops
from partwise.recognisers.parts.detector import ClassDetector, Findings, PartCalibration
from partwise.recognisers.parts.recipe import StageRecipe
from partwise.recognisers.parts.replies import as_raw
from partwise.recognisers.parts.scenes import Scene
from partwise.recognisers.parts.second_look import PART_CUES, SecondLook, part_cues

_PROBES = 150
# As shares of an object's size: a part this near its label is rightly placed, and this far is lost.
_PLACED, _LOST = 0.05, 0.1
# The share of all weight that hidden parts get: when deciding `seen`, and in a part's confidence.
_HIDDEN_WHEN_SEEN, _HIDDEN_IN_CONFIDENCE = 0.23, 0.5
_INTERCEPT_FREEDOM = 0.3  # of a part's own intercept, against a standardised cue's weight
_FEWEST_POSES = 8
_BATCH = 10


@dataclass(frozen=True, eq=False)
class Trials(Rows):
    """N held-out objects, and what was found of their K parts."""

    examples: Ints  # (N,)
    parts: Points  # (N, K) in the photo
    spreads: Floats  # (N, K) in pixels
    cues: Floats  # (N, K, cues)
    visibility: Ints  # (N, K)
    errors: Floats  # (N, K) as shares of the object's size


def probe_recipe(look: StageRecipe) -> StageRecipe:
    """For crops that are framed about as well as candidates are, and often lack a part.

    Labels may show no failure at all, and a calibration needs some.
    """
    return replace(
        look.plain(_PROBES), scale=0.1, shift=0.03, crowded=0.1, covered=0.45, erased=0.3
    )


def scene_trials(data: ClassData, scene: Scene, findings: Findings) -> Trials:
    photo = scene.photo
    matches = as_raw([data.object_class], [findings], photo.width, photo.height).match(photo.labels)
    examples = data.examples_at(photo, matches)
    found, examples, parts = (
        findings.objects[examples >= 0],
        examples[examples >= 0],
        slice(data.shape.labelled),
    )
    own = data.examples[examples]
    visibility = data.shape.exchange_sides(own.visibility, own.mirrored)[:, parts]
    places, wanted = found.landmarks[:, parts], data.landmarks[examples, parts]
    orders = nearest_namings(data.shape.turn_idx, places, wanted, visibility > 0)
    named = np.arange(len(examples))[:, None], orders
    return Trials(
        examples,
        places[named],
        found.spreads[named],
        found.part_cues[named],
        visibility,
        abs(places[named] - wanted) / abs(own.axes)[:, None],
    )


def probe_trials(
    data: ClassData, probes: Crops, looks: Sequence[SecondLook], basis: Basis
) -> list[Trials]:
    """Each probe as it is found by the one of `looks` that held out its fold."""
    batches = [
        (look, rows[start : start + _BATCH])
        for fold, look in enumerate(looks)
        for rows in [np.flatnonzero(data.folds[probes.examples] == fold)]
        for start in range(0, len(rows), _BATCH)
    ]
    return side_by_side(lambda pair: _tried(pair[0], basis, probes[pair[1]], data.shape), batches)


def _tried(look: SecondLook, basis: Basis, probes: Crops, shape: ShapeModel) -> Trials:
    count, parts = len(probes.sizes), slice(shape.labelled)
    centres, axes = np.full(count, middle(look.side)), np.full(count, look.object_px + 0j)
    seen = look.read(basis, probes.images, shape, Frames(centres, axes, np.zeros(count, bool)))
    return Trials(
        probes.examples,
        probes.to_photo(seen.landmarks[:, parts]),
        seen.spreads[:, parts] * np.sqrt(abs(np.linalg.det(probes.steps)))[:, None],
        seen.part_cues,
        probes.visibility[:, parts],
        abs(seen.landmarks - probes.landmarks)[:, parts] / probes.sizes[:, None],
    )


def calibrate_parts(detector: ClassDetector, data: ClassData, trials: Trials) -> ClassDetector:
    """The detector with the calibrations of its parts and its pose."""
    visible, known = trials.visibility == Visibility.VISIBLE, trials.visibility > 0

    def weights(hidden_share: float) -> Floats:
        hidden = known & ~visible
        return visible + hidden * hidden_share / (1 - hidden_share) * visible.sum() / max(
            hidden.sum(), 1
        )

    placed, near = trials.errors < _PLACED, trials.errors < _LOST
    return replace(
        detector,
        part_visibility=_fit(trials.cues, visible, weights(_HIDDEN_WHEN_SEEN) * (near | ~visible)),
        part_confidence=_fit(trials.cues, visible & placed, weights(_HIDDEN_IN_CONFIDENCE)),
        pose_calibration=_calibrate_pose(data, trials) if data.object_class.parts_xyz_mm else None,
    )


def _fit(cues: Floats, targets: Bools, weights: Floats) -> PartCalibration:
    # Whatever the trials held, a part with no peak is wrong and one with a full peak is right.
    peaks = np.tile([[0.0], [1.0]], cues.shape[1])
    cues = np.concatenate([cues, part_cues(peaks, peaks, 0 * peaks, 0 * peaks)])
    targets, weights = np.vstack([targets, peaks > 0]), np.vstack([weights, np.ones_like(peaks)])
    rows, parts = np.nonzero(weights)
    mean, spread = cues[rows, parts].mean(axis=0), cues[rows, parts].std(axis=0) + 0.02
    own = _INTERCEPT_FREEDOM * sparse.eye_array(cues.shape[1], format="csr")[parts]
    design = sparse.hstack([sparse.csr_array((cues[rows, parts] - mean) / spread), own])
    fit = LogisticRegression(max_iter=300).fit(design, targets[rows, parts], weights[rows, parts])
    slopes, intercepts = np.split(fit.coef_[0], [len(PART_CUES)])
    shared = fit.intercept_[0] - slopes @ (mean / spread)
    return PartCalibration(slopes / spread, shared + _INTERCEPT_FREEDOM * intercepts)


def _calibrate_pose(data: ClassData, trials: Trials) -> PoseCalibration:
    """Against the poses that the labels imply.

    Any likely camera will do, as a pose's error and its propagated error change alike with it.
    """
    geometry, rows = np.array(data.object_class.parts_xyz_mm), []
    for example, parts, spreads in zip(trials.examples, trials.parts, trials.spreads, strict=True):
        photo, label = data.sources[example]
        focal, known = max(photo.width, photo.height), label.visibility > 0
        camera = focal, 0, photo.width / 2, 0, focal, photo.height / 2, 0, 0, 1
        true = solve_pose(geometry[known], label.parts_xy[known], np.ones(known.sum()), camera)
        if true and (found := solve_pose(geometry, to_xy(parts), spreads, camera)):
            error = pose_error(geometry, found.pose, true.pose) / found.span_mm
            rows.append((found.propagated_error, error + 1e-6))
    if len(rows) < _FEWEST_POSES:
        return PoseCalibration(1.0, 0.0, 0.0)
    propagated, errors = np.log(rows).T
    slope = float(np.clip(np.cov(propagated, errors)[0, 1] / (propagated.var() + 1e-9), 0.3, 1.5))
    residuals = errors - slope * propagated
    spread = float(residuals.std()) + 0.01
    # Few objects tell the mean poorly, and a gripper may follow this: add its standard error.
    caution = spread / np.sqrt(len(np.unique(trials.examples)))
    return PoseCalibration(slope, float(residuals.mean() + caution), spread)
