"""Trains the parts recogniser, class by class, and gathers what calibration needs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from partwise.bases.backbone_weights import RESNET
from partwise.cores import sharing_cores, side_by_side
from partwise.data.dataset import Label, ObjectClass, Photo
from partwise.evaluation.calibration import Calibration, fit_calibration
from partwise.evaluation.folds import split_photos
from partwise.evaluation.metrics import FALSE, IGNORED
from partwise.options import TrainOptions
from partwise.recognisers.auto_basis import choose_basis
from partwise.recognisers.base import Progress, Trained
from partwise.recognisers.parts.basis_training import train_bases
from partwise.recognisers.parts.class_data import ClassData, gather_class
from partwise.recognisers.parts.class_training import ClassFit, ClassTrainer
from partwise.recognisers.parts.group_training import judge_hypotheses
from partwise.recognisers.parts.recipe import FOLDS, RECIPES, StageRecipe
from partwise.recognisers.parts.recogniser import PartsRecogniser, look_basis
from partwise.recognisers.parts.replies import as_raw
from partwise.recognisers.parts.scenes import Scene, drawn_scenes, drawn_weight, photo_scenes
from partwise.recognisers.parts.score_calibration import ClassScores, class_gains, class_scores
from partwise.recognisers.parts.screening import with_labels
from partwise.recognisers.parts.symmetry_training import check_symmetry
from partwise.recognisers.parts.template_training import with_template
from partwise.recognisers.raw import RawDetections, landmark_name

_DRAWN_TO_LEARN, _DRAWN_TO_CALIBRATE = 72, 40
_CLOSED_FORM = 0.2  # its share of a class's progress, where a network is fine-tuned too


@sharing_cores()
def train(
    photos: Sequence[Photo],
    classes: Sequence[ObjectClass],
    options: TrainOptions,
    progress: Progress,
) -> Trained:
    rng = np.random.default_rng(options.seed)
    recipe = RECIPES[options.preset].for_classes(len(classes))
    progress("reading photos", 0.0)
    weights = RESNET.read() if recipe.network else None
    split = split_photos(photos, FOLDS)

    def gather(object_class: ObjectClass, options: TrainOptions) -> ClassData:
        return gather_class(
            object_class, photos, split.folds, options, np.random.default_rng(options.seed)
        )

    all_data = [gather(object_class, options) for object_class in classes]
    check_symmetry(all_data, options.symmetry)
    details: dict[str, Any] = {"folds": FOLDS}
    if options.basis == ("auto",):
        progress("choosing a basis", 0.02)
        names, details["auto_basis"] = choose_basis(all_data, recipe.look, rng)
        options = replace(options, basis=names)
    basis, further = train_bases(all_data, recipe, options, rng)
    recipes = [data.fitted(recipe) for data in all_data]
    object_px = [each.search.object_px for each in recipes]
    distinct, folds = [photos[i] for i in split.distinct], split.folds[split.distinct].tolist()
    real = photo_scenes(distinct, folds, all_data, object_px, basis, rng)
    scenes = real + drawn_scenes(_DRAWN_TO_LEARN, real, len(classes), basis, rng)
    unseen = drawn_scenes(_DRAWN_TO_CALIBRATE, real, len(classes), basis, rng)

    varied = {photo.name for photo in photos if photo.made_up}
    fits, described, warnings, network_fold = [], [], [], _telling_fold(all_data)
    unlabelled: dict[Scene, list[Label]] = {scene: [] for scene in real}
    for index, (object_class, own) in enumerate(zip(classes, recipes, strict=True)):
        share = partial(_class_progress, progress, index, len(classes))
        trainer = ClassTrainer(
            all_data,
            index,
            scenes,
            basis,
            look_basis(basis, further),
            own,
            options,
            rng,
            partial(share, 0, _CLOSED_FORM if weights else 1),
        )
        as_labelled = gather(object_class, replace(options, angles="labelled"))
        turned = all_data[index].shape.any_angle and not as_labelled.shape.any_angle
        may_do = options.angles == "auto" and turned
        # Variations say nothing of what other angles cost.
        may_do &= not all(photo.name in varied for photo, _ in as_labelled.sources)
        fit = trainer.train(as_labelled if may_do else None)
        if weights:
            fit = trainer.finetuned(fit, weights, network_fold, partial(share, _CLOSED_FORM, 1))
        fit, refinement_trial = with_template(fit, options.symmetry)
        tried = side_by_side(partial(trainer.try_on, fit.detectors), unseen)
        fit.findings.update({s: f for s, f in zip(unseen, tried, strict=True) if f})
        fits.append(fit)
        trials = {"angle_trial": trainer.angle_trial, "refinement_trial": refinement_trial}
        described.append(_describe(fit, options) | trials)
        for scene, labels in (trainer.unlabelled or {}).items():
            unlabelled[scene] += labels
        if trainer.unlabelled:
            warnings.append(_unlabelled_warning(object_class, list(trainer.unlabelled)))

    progress("trying held-out photos", 0.95)
    recogniser = PartsRecogniser(basis, tuple(fit.detectors[-1] for fit in fits), further)
    classes, weight = tuple(recogniser.classes), drawn_weight(real, unseen)

    def judged(
        recogniser: PartsRecogniser,
    ) -> tuple[list[tuple[Photo, RawDetections]], list[RawDetections], list[ClassScores]]:
        def detections(scene: Scene) -> RawDetections:
            findings = [fit.findings[scene] for fit in fits if scene in fit.findings]
            size = scene.photo.width, scene.photo.height
            return as_raw(classes, recogniser.compared(findings), *size)

        held_out = [(with_labels(s, unlabelled[s]).photo, detections(s)) for s in real]
        clutter = [detections(scene) for scene in unseen] * weight
        return held_out, clutter, class_scores(held_out, clutter, classes, options)

    held_out, clutter, by_class = judged(recogniser)
    if len(classes) > 1:
        recogniser = replace(recogniser, gains=tuple(class_gains(by_class)))
        held_out, clutter, by_class = judged(recogniser)
    hypothesis_calibration, group_calibration = _calibrate_evidence(fits, recipe.search)
    wrong = [*(each.objects.scores for each in clutter), *(each.look_alikes for each in by_class)]
    return Trained(
        recogniser,
        held_out,
        [scores.tolist() for scores in wrong],
        details | {"classes": described},
        hard_scores=np.hstack([each.hard for each in by_class]).tolist(),
        classes=classes,
        warnings=tuple(warnings),
        group_calibration=group_calibration,
        hypothesis_calibration=hypothesis_calibration,
        split=split,
        unreported=frozenset(s.photo.name for s in real if weights and s.fold != network_fold),
    )


def _class_progress(
    progress: Progress, index: int, count: int, start: float, end: float, stage: str, share: float
) -> None:
    progress(stage, 0.1 + 0.85 * (index + start + (end - start) * share) / count)


def _telling_fold(all_data: Sequence[ClassData]) -> int:
    """The fold to try networks on: the first that holds examples of the most classes."""
    return max(range(FOLDS), key=lambda fold: sum(fold in data.folds for data in all_data))


def _calibrate_evidence(fits: Sequence[ClassFit], recipe: StageRecipe) -> list[Calibration]:
    """The chance that a hypothesis is its part, and that a group's are all of one object."""
    hypotheses, groups = [np.zeros((2, 0))], [np.zeros((2, 0))]
    for fit in fits:
        for scene, findings in fit.findings.items():
            for evidence in findings.evidence:
                found, accepted = evidence.hypotheses, evidence.groups
                landmarks = findings.detector.search.searched[found.parts]
                verdicts = judge_hypotheses(fit.data, scene.photo, landmarks, found.points, recipe)
                hypotheses.append(np.stack([found.scores, verdicts]))
                members = verdicts[accepted.members]
                one = (members == members[:, :1]).all(axis=1) | (members == IGNORED).any(axis=1)
                groups.append(
                    np.stack([accepted.confidences, np.where(one, members.min(axis=1), FALSE)])
                )
    return [
        fit_calibration(scores[verdicts >= 0], scores[verdicts == FALSE])
        for scores, verdicts in map(np.hstack, (hypotheses, groups))
    ]


def _unlabelled_warning(object_class: ObjectClass, scenes: Sequence[Scene]) -> str:
    names = ", ".join(f"'{scene.photo.name}'" for scene in scenes)
    return (
        f"These photos seem to show objects of class '{object_class.name}' that have no label: "
        f"{names}. Those places were neither learned as clutter nor counted in this report. Label "
        "the objects; if they are something else, label them as a class of their own."
    )


def _describe(fit: ClassFit, options: TrainOptions) -> dict[str, Any]:
    """What the detector searches for, and with which groups, for the quality report."""
    detector = fit.detectors[-1]
    shape, search, sizes = detector.shape, detector.search, detector.sizes
    longest = max(max(photo.width, photo.height) for photo, _ in fit.data.sources)
    any_size, look = options.sizes == "any", detector.network
    names = [landmark_name(detector.object_class, index) for index in search.searched.tolist()]
    grouped = {part for group in search.groups.groups for part in group.parts}
    tilt = 180 if shape.any_angle or shape.turn_idx else round(shape.tilt_deg)
    return {
        "name": detector.object_class.name,
        "size_px": [round(sizes.smallest_px), longest] if any_size else [*map(round, sizes.pixels)],
        "size_share": [0, 1] if any_size else [round(share, 3) for share in sizes.shares],
        "any_size": any_size,
        "angle_deg": [-tilt, tilt],
        "mirrored": shape.flip_idx is not None,
        "symmetry": len(shape.namings),
        "refined": detector.template is not None,
        **({"network": {"trust": look.trust, "veto": look.veto}} if look else {}),
        "groups": [
            {"parts": [names[part] for part in group.parts], "rating": round(group.rating, 3)}
            for group in search.groups.groups
        ],
        "ungrouped_parts": [name for part, name in enumerate(names) if part not in grouped],
    }
