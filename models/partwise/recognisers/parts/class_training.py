"""Trains one class's detector, tries it on held-out photos, and chooses its angles."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from partwise.arrays import Floats
from partwise.bases import Basis
from partwise.cores import side_by_side
from partwise.data.dataset import Label
from partwise.evaluation.calibration import Calibration
from partwise.evaluation.metrics import evaluate
from partwise.options import TrainOptions
from partwise.recognisers.base import Progress
from partwise.recognisers.parts.class_data import ClassData
from partwise.recognisers.parts.detector import ClassDetector, Findings
from partwise.recognisers.parts.look_training import LookTrainer
from partwise.recognisers.parts.mistakes import false_candidates
from partwise.recognisers.parts.part_calibration import (
    Trials,
    calibrate_parts,
    probe_recipe,
    probe_trials,
    scene_trials,
)
from partwise.recognisers.parts.recipe import Recipe
from partwise.recognisers.parts.replies import as_raw
from partwise.recognisers.parts.scenes import Scene
from partwise.recognisers.parts.screening import HALVES, screen, with_labels
from partwise.recognisers.parts.search import CoarseSearch, Evidence
from partwise.recognisers.parts.search_training import SearchTrainer
from partwise.recognisers.parts.second_look import SecondLook
from partwise.recognisers.parts.symmetry_training import as_symmetric, find_symmetry
from partwise.recognisers.replies import build_reply

_LEAST_SCORE = 0.18  # held-out candidates under this are far from any threshold
_WRONG_ANGLE = np.radians(25)  # beyond the turns that the second look is trained on
_NETWORK_MISTAKES = 200  # false candidates that a network learns to reject
_COST_OF_ANGLES = 0.04  # in held-out AP: all angles are given up only if they cost more than this


@dataclass(frozen=True, eq=False)
class ClassFit:
    """One way to learn a class, and how it did."""

    data: ClassData
    detectors: list[ClassDetector]  # without each fold in turn, then with all
    findings: dict[Scene, Findings]  # of the detector that held out each scene
    average_precision: float
    box_ap50: float


@dataclass(eq=False)
class ClassTrainer:
    """Trains the class at `index` among `all_data`."""

    all_data: Sequence[ClassData]
    index: int
    scenes: Sequence[Scene]
    basis: Basis
    look_basis: Basis
    recipe: Recipe
    options: TrainOptions
    rng: Generator
    progress: Progress  # of this class alone

    def __post_init__(self) -> None:
        self.unlabelled: dict[Scene, list[Label]] | None = None  # known after the first fit
        self.angle_trial: dict[str, float] = {}  # the held-out AP of each choice that was tried

    def train(self, as_labelled: ClassData | None) -> ClassFit:
        """The calibrated fit. `as_labelled` is the class at its labels' angles, if that may do."""
        name = self.all_data[self.index].object_class.name
        self.progress(f"learning the parts and groups of {name}", 0)
        best = self._fit(self.all_data[self.index])
        if turn_idx := find_symmetry(best.data, best.findings, self.options.symmetry):
            best = self._fit(as_symmetric(best.data, turn_idx), best.detectors)
        elif as_labelled and _may_gain_by_angles(best):
            self.progress(f"trying {name} at its labelled angles alone", 0.55)
            # An aligned second look sees every object upright, so it serves both.
            shared = best.detectors if as_labelled.shape.aligned else None
            other = self._fit(as_labelled, shared)
            self.angle_trial = {"any": best.average_precision, "labelled": other.average_precision}
            if other.average_precision > best.average_precision + _COST_OF_ANGLES:
                best = other
        self.progress(f"calibrating the parts of {name}", 0.9)
        return self._calibrated(best)

    def try_on(self, detectors: Sequence[ClassDetector], scene: Scene) -> Findings | None:
        """What the detector that held out a scene's fold finds in it."""
        detector = detectors[scene.fold]
        evidence = [detector.search(tile, detector.shape) for tile in scene.tiles_for(self.index)]
        return self._find(detector, scene, evidence)

    def finetuned(
        self, fit: ClassFit, weights: dict[str, Floats], held_out: int, progress: Progress
    ) -> ClassFit:
        """With a network. The findings of the fold `held_out` are by one that hadn't seen it."""
        # Imported only now, as it needs PyTorch.
        from partwise.recognisers.parts import network_training

        data, recipe, detectors = fit.data, self.recipe.network, list(fit.detectors)
        assert recipe
        pairs = list(zip(self.scenes, self._screened(), strict=True))
        searched = [
            (screened, found.evidence)
            for scene, screened in pairs
            if (found := fit.findings.get(scene) or self.try_on(detectors, scene))
        ]
        false = false_candidates(data, searched, recipe, _NETWORK_MISTAKES)[:_NETWORK_MISTAKES]
        steps = self.options.finetune_steps or network_training.default_steps(data)
        trial, final = network_training.train_networks(
            data, false, weights, recipe, steps, held_out, self.rng, progress
        )
        pairs = [pair for pair in pairs if pair[0] in fit.findings and pair[0].fold == held_out]
        tried = {screened: fit.findings[scene] for scene, screened in pairs}
        trial = network_training.with_mixture(trial, data, tried)
        detectors[held_out] = replace(detectors[held_out], network=trial)
        detectors[-1] = replace(detectors[-1], network=replace(trial, network=final.network))
        again = {s: found for s, _ in pairs if (found := self.try_on(detectors, s))}
        return replace(fit, detectors=detectors, findings=fit.findings | again)

    def _fit(self, data: ClassData, look_from: Sequence[ClassDetector] | None = None) -> ClassFit:
        recipe, options, rng = self.recipe, self.options, self.rng
        if self._empty_photos_show_objects():
            data = replace(data, empty=[])
        learns_look = options.second_look and not look_from
        wanted = [recipe.search, recipe.look] if learns_look else [recipe.search]
        crops = data.cut(wanted, rng)  # popped, so that each is freed once used
        search = SearchTrainer(
            data, self.index, crops.pop(0), self._screened(), self.basis, recipe, options, rng
        )
        look = (
            LookTrainer(data, crops.pop(), self.look_basis, recipe.look, options, rng)
            if crops
            else None
        )

        def assemble(search: CoarseSearch, look: SecondLook | None) -> ClassDetector:
            return ClassDetector(
                data.object_class, data.shape, data.sizes, search, look, recipe.scoring
            )

        if self.unlabelled is None:
            rough_looks = look.rough(HALVES) if look else [None] * len(HALVES)
            rough = list(map(assemble, search.rough(HALVES), rough_looks))
            self.unlabelled = screen(rough, self.index, self.scenes, self.look_basis)
            if self._empty_photos_show_objects():
                # Such photos were backdrops and random clutter, so all that must be learned anew.
                del search, look
                return self._fit(data)
        scenes = self._screened()
        searches = search.fits(scenes)
        del search
        evidence = side_by_side(
            lambda scene: [
                searches[scene.fold](t, data.shape) for t in scene.tiles_for(self.index)
            ],
            scenes,
        )
        looks: Sequence[SecondLook | None] = [None] * len(searches)
        if look:
            looks = look.fits(scenes, evidence, self.all_data)
        elif look_from:
            looks = [detector.second_look for detector in look_from]
        detectors = [assemble(*pair) for pair in zip(searches, looks, strict=True)]

        def find(index: int) -> Findings | None:
            scene = scenes[index]
            return (
                None if scene.drawn else self._find(detectors[scene.fold], scene, evidence[index])
            )

        findings, replies, tried = {}, [], side_by_side(find, range(len(scenes)))
        for scene, screened, found in zip(self.scenes, scenes, tried, strict=True):
            if found:
                findings[scene], photo = found, screened.photo
                raw = as_raw([data.object_class], [found], photo.width, photo.height)
                replies.append((photo, build_reply(raw, Calibration(1.0, 0.0))))
        result = evaluate(replies, [data.object_class], 0.5)
        score = result.box_ap50 if result.keypoint_ap is None else result.keypoint_ap
        return ClassFit(data, detectors, findings, score, result.box_ap50)

    def _empty_photos_show_objects(self) -> bool:
        return any(not scene.photo.labels for scene in self.unlabelled or ())

    def _screened(self) -> list[Scene]:
        return [with_labels(scene, (self.unlabelled or {}).get(scene, [])) for scene in self.scenes]

    def _find(
        self, detector: ClassDetector, scene: Scene, evidence: list[Evidence]
    ) -> Findings | None:
        if not evidence:
            return None
        size = scene.photo.width, scene.photo.height
        return detector.find(evidence, self.look_basis, scene.canvas, size, _LEAST_SCORE)

    def _calibrated(self, fit: ClassFit) -> ClassFit:
        data = fit.data
        if not data.shape.labelled:
            return fit
        trials = [scene_trials(data, *pair) for pair in fit.findings.items()]
        if looks := [each.second_look for each in fit.detectors if each.second_look]:
            [probes] = data.cut([probe_recipe(self.recipe.look)], self.rng)
            trials += probe_trials(data, probes, looks, self.look_basis)
        final = calibrate_parts(fit.detectors[-1], data, Trials.join(trials))
        return replace(fit, detectors=[*fit.detectors[:-1], final])


def _may_gain_by_angles(fit: ClassFit) -> bool:
    """Whether a search of fewer angles could do better by more than all angles may cost.

    Both share an aligned class's second look, so it can only cure misses, false alarms and objects
    that were found at the wrong angle.
    """
    data, loss = fit.data, 1 - fit.average_precision
    if data.shape.aligned and fit.findings and fit.detectors[-1].second_look:
        trials = Trials.join([scene_trials(data, *pair) for pair in fit.findings.items()])
        turns = np.angle(data.shape.frames(trials.parts).axes / data.examples.axes[trials.examples])
        loss = min(loss, 1 - fit.box_ap50 + (abs(turns) > _WRONG_ANGLE).sum() / max(len(turns), 1))
    return loss > _COST_OF_ANGLES
