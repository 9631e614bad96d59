"""All classes' detectors over one basis, whose maps they share wherever their zooms are alike."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from partwise.bases import Basis, Combined
from partwise.data.dataset import ObjectClass
from partwise.data.images import Picture
from partwise.geometry.boxes import overlap, suppress
from partwise.recognisers.base import Checkpoint, Query, Recogniser
from partwise.recognisers.framework.canvas import Canvas
from partwise.recognisers.framework.pyramid import Plan, Pyramid
from partwise.recognisers.framework.sizes import Range
from partwise.recognisers.framework.tiles import HeatMaps, Tile, stitch
from partwise.recognisers.parts.detector import ClassDetector
from partwise.recognisers.parts.replies import Findings, as_raw
from partwise.recognisers.parts.search import Evidence
from partwise.recognisers.raw import RawDetections, landmark_name

PYRAMID = Pyramid(level_ratio=2.3, shared_ratio=1.35, max_pixels=1e9)
_LOOK_DETAIL = 1.1  # the second look wants this much more detail than the search's finest level
_SAME_OBJECT_IOU = 0.7  # between classes
_RUNNER_UP = 0.3  # of its score, for an object that another class claims more strongly


def open_canvas(
    picture: Picture,
    plan: Plan,
    window: tuple[float, ...] | None = None,
    checkpoint: Checkpoint | None = None,
) -> Canvas:
    return Canvas(picture, max(plan) * _LOOK_DETAIL, window, checkpoint)


def look_basis(basis: Basis, further: Basis | None) -> Basis:
    return Combined((basis, further)) if further else basis


@dataclass(frozen=True, eq=False)
class PartsRecogniser(Recogniser):
    basis: Basis
    detectors: tuple[ClassDetector, ...]
    further_basis: Basis | None = None  # what the second look adds to the basis

    def __post_init__(self) -> None:
        if not self.detectors:
            raise ValueError("there are no classes")
        for detector in self.detectors:
            look = detector.second_look
            if detector.search.stage.taps != self.basis.taps or (
                look and look.stage.taps != self._look_basis.taps
            ):
                raise ValueError(
                    f"the stages of class {detector.object_class.name!r} don't fit the basis"
                )

    @property
    def classes(self) -> list[ObjectClass]:
        return [detector.object_class for detector in self.detectors]

    def detect(self, picture: Picture, query: Query) -> RawDetections:
        readings = [
            detector.sizes.readings(picture.width, picture.height, query.object_size)
            for detector in self.detectors
        ]
        # Whether to go on must not depend on how much the caller wants listed.
        further = any(len(ranges) > 1 for ranges in readings)
        least = min(query.min_score, query.sure_score) if further else query.min_score
        findings: list[Findings] = []
        for turn in range(max(map(len, readings))):
            plan = self._plan([each[turn : turn + 1] for each in readings], picture)
            canvas = open_canvas(picture, plan, checkpoint=query.checkpoint)
            tiles = partial(canvas.tiles, self.basis)
            findings = self.find(
                (picture.width, picture.height), canvas, plan, tiles, least, findings
            )
            if any((each.objects.scores >= query.sure_score).any() for each in findings):
                break
        return as_raw(self.classes, findings, picture.width, picture.height, query.camera_matrix)

    def find(
        self,
        photo_size: tuple[int, int],
        canvas: Canvas,
        plan: Plan,
        tiles: Callable[[float], Iterable[Tile]],
        min_score: float,
        earlier: Sequence[Findings] = (),
    ) -> list[Findings]:
        """Search the `tiles` of each zoom, look again, and merge with `earlier` findings."""
        evidence: dict[int, list[Evidence]] = {}
        for zoom, classes in plan.items():
            for tile in tiles(zoom):
                for index in classes:
                    detector = self.detectors[index]
                    evidence.setdefault(index, []).append(detector.search(tile, detector.shape))
        findings = list(earlier)
        for index, each in evidence.items():
            detector = self.detectors[index]
            candidates = detector.candidates(each)
            objects = detector.examine(self._look_basis, canvas, candidates, min_score)
            corners = detector.shape.boxes(objects.landmarks).reshape(-1, 2, 2).cumsum(axis=1)
            corners = corners.clip(0, photo_size)
            boxes = np.hstack([corners[:, 0], corners[:, 1] - corners[:, 0]])
            inside = boxes[:, 2:].min(axis=1) > 0
            findings.append(Findings(detector, each, objects[inside], boxes[inside]))
        return _demote_rivals(findings)

    def heat_maps(self, picture: Picture, checkpoint: Checkpoint | None = None) -> HeatMaps:
        size = picture.width, picture.height
        plan = self._plan([each.sizes.readings(*size)[:1] for each in self.detectors], picture)
        if not plan:
            return {}
        canvas = open_canvas(picture, plan, checkpoint=checkpoint)
        names = [
            [(own.name, landmark_name(own, index)) for index in each.search.searched.tolist()]
            for own, each in zip(self.classes, self.detectors, strict=True)
        ]
        pieces = (
            (tile, search.stage.stride, names[index], search.heat(tile))
            for zoom, classes in plan.items()
            for tile in canvas.tiles(self.basis, zoom)
            for index in classes
            for search in [self.detectors[index].search]
        )
        return stitch(pieces, *size)

    @cached_property
    def _look_basis(self) -> Basis:
        return look_basis(self.basis, self.further_basis)

    def _plan(self, ranges: Sequence[Sequence[Range]], picture: Picture) -> Plan:
        object_px = [detector.search.object_px for detector in self.detectors]
        return PYRAMID.plan_within_limit(ranges, object_px, picture.width, picture.height)


def _demote_rivals(findings: list[Findings]) -> list[Findings]:
    """Where findings claim one box, the best stands and the others fall far below any threshold."""
    if sum(len(each.boxes) > 0 for each in findings) < 2:
        return findings
    boxes = np.concatenate([each.boxes for each in findings])
    scores = np.concatenate([each.objects.scores for each in findings])
    owners = np.repeat(np.arange(len(findings)), [len(each.boxes) for each in findings])
    clashes = (overlap(boxes, boxes) > _SAME_OBJECT_IOU) & (owners[:, None] != owners)
    demoted = scores * _RUNNER_UP
    standing = suppress(clashes, scores, len(boxes))
    demoted[standing] = scores[standing]
    return [
        replace(each, objects=replace(each.objects, scores=demoted[owners == index]))
        for index, each in enumerate(findings)
    ]
