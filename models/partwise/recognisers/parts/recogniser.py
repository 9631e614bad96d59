"""All classes' detectors over one basis, whose maps they share wherever their zooms are alike."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import cv2
import numpy as np

from partwise.arrays import Floats
from partwise.bases import Basis, Combined
from partwise.data.images import Picture
from partwise.geometry.boxes import overlap, suppress
from partwise.recognisers.base import Checkpoint, Query, Recogniser
from partwise.recognisers.canvas import Canvas, Tile
from partwise.recognisers.parts.detector import ClassDetector
from partwise.recognisers.parts.replies import Findings, landmark_name, reply
from partwise.recognisers.parts.search import Evidence
from partwise.recognisers.sizes import steps, too_small
from partwise.results import Detections

LEVEL_RATIO = 2.3  # of the largest to the smallest object that one level of the search finds
_SHARED_RATIO = 1.35  # classes whose zooms are closer than this share a level
_LOOK_DETAIL = 1.1  # the second look wants this much more detail than the search's finest level
_SAME_OBJECT_IOU = 0.7  # between classes
_RUNNER_UP = 0.3  # of its score, for an object that another class claims more strongly
_MOST_PIXELS = 1e9  # of all levels of one search
_LEAST_TILE_PX = 32  # what even the thinnest photo costs across
_HEAT_MAP_CELLS = 256  # along the longer side, at most

Plan = dict[float, list[int]]  # the classes to search at each zoom


def plan_levels(ranges: dict[int, tuple[float, float]], object_px: Sequence[float]) -> Plan:
    """The zooms that bring each class's range of sizes to its `object_px`."""
    wanted = sorted(
        (object_px[index] / size, index)
        for index, (low, high) in ranges.items()
        for size in steps(low, high, LEVEL_RATIO)
    )
    plan: Plan = {}
    while wanted:
        alike = [(zoom, index) for zoom, index in wanted if zoom < wanted[0][0] * _SHARED_RATIO]
        plan[math.sqrt(alike[0][0] * alike[-1][0])] = [index for _, index in alike]
        wanted = wanted[len(alike) :]
    return plan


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

    def detect(self, picture: Picture, query: Query) -> Detections:
        readings = [
            detector.sizes.readings(picture.width, picture.height, query.object_size)
            for detector in self.detectors
        ]
        # Whether to go on must not depend on how much the caller wants listed.
        further = any(len(ranges) > 1 for ranges in readings)
        least = min(query.min_score, query.sure_score) if further else query.min_score
        findings: list[Findings] = []
        for turn in range(max(map(len, readings))):
            ranges = {i: each[turn] for i, each in enumerate(readings) if turn < len(each)}
            plan = self._plan(ranges, picture)
            canvas = open_canvas(picture, plan, checkpoint=query.checkpoint)
            tiles = partial(canvas.tiles, self.basis)
            findings = self.find(
                (picture.width, picture.height), canvas, plan, tiles, least, findings
            )
            if any((each.objects.scores >= query.sure_score).any() for each in findings):
                break
        return reply(findings, picture.width, picture.height, query.camera_matrix)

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

    def heat_maps(self, picture: Picture) -> dict[tuple[str, str], Floats]:
        readings = [
            detector.sizes.readings(picture.width, picture.height) for detector in self.detectors
        ]
        plan = self._plan({index: each[0] for index, each in enumerate(readings) if each}, picture)
        if not plan:
            return {}
        canvas = open_canvas(picture, plan)
        zoom = min(1.0, _HEAT_MAP_CELLS / max(picture.width, picture.height))
        size = max(1, round(picture.width * zoom)), max(1, round(picture.height * zoom))
        maps: dict[tuple[str, str], Floats] = {}
        for level, classes in plan.items():
            for tile in canvas.tiles(self.basis, level):
                for detector in (self.detectors[index] for index in classes):
                    step = zoom * detector.search.stage.stride / tile.zoom
                    corner = tile.origin * zoom - (0.5 + 0.5j)
                    matrix = np.array([[step, 0, corner.real], [0, step, corner.imag]])
                    heat = detector.search.heat(tile).transpose(2, 0, 1)
                    for landmark, cells in zip(
                        detector.search.searched.tolist(), heat, strict=True
                    ):
                        key = detector.object_class.name, landmark_name(detector, landmark)
                        maps[key] = np.maximum(
                            maps.get(key, 0), cv2.warpAffine(cells, matrix, size)
                        )
        return maps

    @cached_property
    def _look_basis(self) -> Basis:
        return look_basis(self.basis, self.further_basis)

    def _plan(self, ranges: dict[int, tuple[float, float]], picture: Picture) -> Plan:
        plan = plan_levels(ranges, [detector.search.object_px for detector in self.detectors])
        sides = np.outer(list(plan), [picture.width, picture.height]).clip(_LEAST_TILE_PX)
        if sides.prod(axis=1).sum() > _MOST_PIXELS:
            raise too_small(min(low for low, _ in ranges.values()), picture.width, picture.height)
        return plan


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
