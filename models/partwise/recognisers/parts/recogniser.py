"""All classes' detectors over one basis, whose maps they share wherever their zooms are alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Self

import numpy as np

from partwise.bases import Basis, Combined
from partwise.cores import side_by_side
from partwise.data.dataset import ObjectClass
from partwise.data.images import Picture
from partwise.geometry.shapes import ShapeModel
from partwise.recognisers.base import Checkpoint, Query, Recogniser
from partwise.recognisers.framework.canvas import Canvas
from partwise.recognisers.framework.pyramid import Plan, Pyramid
from partwise.recognisers.framework.regions import searched_window
from partwise.recognisers.framework.sizes import Range, search_ranges
from partwise.recognisers.framework.suppression import intersecting_pairs, suppress_pairs
from partwise.recognisers.framework.tiles import HeatMaps, Tile, stitch
from partwise.recognisers.parts.detector import ClassDetector, Findings
from partwise.recognisers.parts.following import look_again
from partwise.recognisers.parts.replies import as_raw
from partwise.recognisers.parts.search import Evidence
from partwise.recognisers.raw import RawDetections, landmark_name

PYRAMID = Pyramid(level_ratio=2.3, shared_ratio=1.35, max_pixels=1e9)
_REGION_MARGIN = 0.6  # of an object's length
_SEARCHES_AT_ONCE = 4  # each holds the maps of a tile
_LOOK_DETAIL = 1.1  # the second look wants this much more detail than the search's finest level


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
    """Searches a photo once for all classes, and settles which of them has each object."""

    basis: Basis
    detectors: tuple[ClassDetector, ...]
    further_basis: Basis | None = None  # what the second look adds to the basis
    pyramid: Pyramid = PYRAMID
    rival_iou: float = 0.7  # objects of two classes whose boxes overlap more are one object
    runner_up_share: float = 0.45  # of its score, for the class that claims it less strongly
    gains: tuple[float, ...] = ()  # by class, the factor that brings its scores to a common scale

    def __post_init__(self) -> None:
        if not self.detectors:
            raise ValueError("there are no classes")
        if self.gains and (len(self.gains) != len(self.detectors) or min(self.gains) <= 0):
            raise ValueError("the gains don't fit the classes")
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

    @property
    def shapes(self) -> dict[str, ShapeModel]:
        return {each.object_class.name: each.shape for each in self.detectors}

    def with_shapes(self, shapes: dict[str, ShapeModel]) -> Self:
        detectors = (replace(each, shape=shapes[each.object_class.name]) for each in self.detectors)
        return replace(self, detectors=tuple(detectors))

    @property
    def label_shifts(self) -> dict[str, float]:
        return {d.object_class.name: d.template.label_shift for d in self.detectors if d.template}

    def detect(self, picture: Picture, query: Query) -> RawDetections:
        if query.expected and self.can_follow:
            return self._follow(picture, query)
        size, plan = (picture.width, picture.height), self._plan(picture, query.object_size)
        if not plan:
            return RawDetections(self.classes, *size)
        canvas = open_canvas(picture, plan, checkpoint=query.checkpoint)
        evidence = self._search(canvas, plan, size, query)

        def find(index: int) -> Findings:
            detector = self.detectors[index]
            least = query.min_score / self._gain(detector)
            return detector.find(
                evidence[index], self._look_basis, canvas, size, least, query.object_size
            )

        findings = side_by_side(find, list(evidence))
        findings = [each.measured(picture, query.checkpoint) for each in findings]
        return as_raw(self.classes, self.compared(findings), *size, query)

    def _search(
        self, canvas: Canvas, plan: Plan, size: tuple[int, int], query: Query
    ) -> dict[int, list[Evidence]]:
        """By class, what the search finds in each tile of each level."""

        def searches() -> Iterator[tuple[int, Tile]]:
            for zoom, classes in plan.items():
                length = max(self.detectors[index].search.object_px for index in classes) / zoom
                window = searched_window(query.region, _REGION_MARGIN * length, *size)
                for tile in canvas.tiles(self.basis, zoom, window=window):
                    yield from ((index, tile) for index in classes)

        def search(job: tuple[int, Tile]) -> tuple[int, Evidence]:
            index, tile = job
            if query.checkpoint:
                query.checkpoint()
            return index, self.detectors[index].search(tile, self.detectors[index].shape)

        evidence: dict[int, list[Evidence]] = {}
        jobs = searches()
        while searched := side_by_side(search, list(islice(jobs, _SEARCHES_AT_ONCE))):
            for index, found in searched:
                evidence.setdefault(index, []).append(found)
        return evidence

    @property
    def can_follow(self) -> bool:
        return all(detector.second_look for detector in self.detectors)

    def _follow(self, picture: Picture, query: Query) -> RawDetections:
        canvas = Canvas(picture, 1, checkpoint=query.checkpoint)
        findings = [
            look_again(detector, own, self._look_basis, canvas, query.object_size)
            for detector in self.detectors
            if (own := [o for o in query.expected if o.class_name == detector.object_class.name])
        ]
        findings = [each.measured(picture, query.checkpoint) for each in findings]
        size = picture.width, picture.height
        return as_raw(self.classes, self.compared(findings), *size, query)

    def compared(self, findings: Sequence[Findings]) -> Sequence[Findings]:
        """The classes' findings on one scale of scores.

        Where classes claim one box, the best stands and the others fall below any threshold.
        """
        findings = [
            each.scored(each.objects.scores * self._gain(each.detector)) for each in findings
        ]
        if sum(len(each.boxes) > 0 for each in findings) < 2:
            return findings
        boxes = np.concatenate([each.boxes for each in findings])
        scores = np.concatenate([each.objects.scores for each in findings])
        owners = np.repeat(np.arange(len(findings)), [len(each.boxes) for each in findings])
        (first, second, shared), areas = intersecting_pairs(boxes), boxes[:, 2:].prod(axis=1)
        same = shared > self.rival_iou * (areas[first] + areas[second] - shared)
        same &= owners[first] != owners[second]
        standing = suppress_pairs(first[same], second[same], scores)
        settled = scores * self.runner_up_share
        settled[standing] = scores[standing]
        return [each.scored(settled[owners == index]) for index, each in enumerate(findings)]

    def heat_maps(self, picture: Picture, checkpoint: Checkpoint | None = None) -> HeatMaps:
        size = picture.width, picture.height
        if not (plan := self._plan(picture)):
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

    def _gain(self, detector: ClassDetector) -> float:
        return self.gains[self.classes.index(detector.object_class)] if self.gains else 1.0

    def _plan(self, picture: Picture, object_size: Range | None = None) -> Plan:
        size = picture.width, picture.height
        ranges = search_ranges([each.sizes for each in self.detectors], *size, object_size)
        object_px = [each.search.object_px for each in self.detectors]
        return self.pyramid.plan_within_limit(ranges, object_px, *size)
