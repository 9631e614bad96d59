"""Scores detections against labels by COCO's rules, with one tolerance for every part."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from partwise.arrays import Bools, Floats, Ints
from partwise.data.dataset import Label, ObjectClass, Photo, Visibility
from partwise.geometry.boxes import overlap
from partwise.geometry.symmetry import namings
from partwise.results import Detections, FoundObject

MATCH_IOU = 0.5
FALSE, IGNORED = -1, -2  # what `match` gives in place of a label's index
_OKS_SIGMA = 0.05
_OKS_LEVELS = np.linspace(0.5, 0.95, 10)
_PCK_RADIUS = 0.1  # of the box's longer side
_WORST_PHOTOS = 20
_CURVE_POINTS = 200
_CONFUSION_PHOTOS = 4


@dataclass(frozen=True)
class PartScore:
    """How often a part is labelled, and how far from its labels it is placed.

    Errors are medians over matched objects; None where no object with the part was matched.
    """

    name: str
    labelled: int
    visible: int
    error_px: float | None
    error_share: float | None  # of the longer side of the object's box


@dataclass(frozen=True)
class ClassResult:
    """One class's scores. Counts are at the threshold; AP and PCK are over all candidates."""

    name: str
    objects: int
    found: int
    missed: int
    false_alarms: int
    box_ap50: float
    keypoint_ap: float | None
    pck: float | None
    parts: tuple[PartScore, ...]


@dataclass(frozen=True)
class PhotoResult:
    """What went wrong in one photo, and which part was placed worst."""

    name: str
    missed: int
    false_alarms: int
    worst_part: str | None
    worst_error_share: float  # of the longer side of the object's box


@dataclass(frozen=True)
class CurvePoint:
    """Precision and recall of boxes, if the threshold were `confidence`."""

    confidence: float
    precision: float
    recall: float


@dataclass(frozen=True)
class Confusion:
    """A cell of the confusion matrix: the labels of one class, by their best candidate's class."""

    labelled: str
    predicted: str
    count: int
    photos: tuple[str, ...]  # the first few


@dataclass(frozen=True)
class Evaluation:
    """Figures over all classes, then by class, with the photos that went worst."""

    photos: int
    found: int
    missed: int
    false_alarms: int
    f1: float
    box_ap50: float
    keypoint_ap: float | None
    pck: float | None
    classes: tuple[ClassResult, ...]
    worst_photos: tuple[PhotoResult, ...]
    curve: tuple[CurvePoint, ...]
    confusion: tuple[Confusion, ...] = ()  # the cells that aren't 0, largest first


@dataclass(frozen=True)
class DatasetEvaluation(Evaluation):
    """A finished model's scores on a dataset. They are too high by what `seen_photos` add."""

    seen_photos: tuple[str, ...] | None = None  # its training photos; None if it can't know


def match(labels: Sequence[Label], objects: Sequence[FoundObject]) -> Ints:
    """For each object (best first), the index of the label that it found, FALSE or IGNORED."""
    names, boxes = [item.class_name for item in objects], [item.box.xywh for item in objects]
    return match_boxes(labels, names, np.array(boxes))


def match_boxes(labels: Sequence[Label], class_names: Sequence[str], found: Floats) -> Ints:
    """As `match`, for N objects' class names and (N, 4) boxes."""
    wanted = np.array([label.box_xywh for label in labels])
    ignored = np.array([label.ignored for label in labels], bool)
    closeness = np.where(ignored, overlap(found, wanted, of_first=True), overlap(found, wanted))
    alike = np.array(class_names, str)[:, None] == np.array([a.class_name for a in labels], str)
    return _assign(closeness * alike, ignored, ignored, MATCH_IOU)


def evaluate(
    pairs: Iterable[tuple[Photo, Detections]], classes: Sequence[ObjectClass], threshold: float
) -> Evaluation:
    """Score each photo's detections, which should include the candidates under `threshold`.

    Labels have the parts of `classes`, in their order. Other classes' labels are passed over.
    """
    tallies = {cls.name: _Tally(cls, threshold) for cls in classes}
    photos, cells = [], defaultdict(list)
    for photo, detections in pairs:
        for cell in _predicted_classes(photo.labels, detections.objects):
            if cell[0] in tallies:
                cells[cell].append(photo.name)
        each = [tally.add(photo, detections) for tally in tallies.values()]
        worst = max(each, key=lambda result: result.worst_error_share)
        missed, false = sum(r.missed for r in each), sum(r.false_alarms for r in each)
        photos.append(
            PhotoResult(photo.name, missed, false, worst.worst_part, worst.worst_error_share)
        )
    results = tuple(tally.result() for tally in tallies.values())
    labelled = [result for result in results if result.objects]
    found, missed = sum(r.found for r in results), sum(r.missed for r in results)
    false = sum(result.false_alarms for result in results)
    photos.sort(key=lambda r: -(r.worst_error_share + (r.missed + r.false_alarms) / 4))
    ranked = [row for tally in tallies.values() for row in tally.boxes]
    return Evaluation(
        photos=len(photos),
        found=found,
        missed=missed,
        false_alarms=false,
        f1=2 * found / max(2 * found + missed + false, 1),
        box_ap50=_mean([result.box_ap50 for result in labelled]) or 0.0,
        keypoint_ap=_mean([result.keypoint_ap for result in labelled]),
        pck=_mean([result.pck for result in labelled]),
        classes=results,
        worst_photos=tuple(photos[:_WORST_PHOTOS]),
        curve=_curve(ranked, found + missed),
        confusion=tuple(
            Confusion(*cell, len(names), tuple(dict.fromkeys(names))[:_CONFUSION_PHOTOS])
            for cell, names in sorted(cells.items(), key=lambda item: -len(item[1]))
        ),
    )


def _predicted_classes(
    labels: Sequence[Label], objects: Sequence[FoundObject]
) -> Iterator[tuple[str, str]]:
    """Each label's class, with that of the best candidate on it that found no other label."""
    matches = match(labels, objects)
    found = np.array([item.box.xywh for item in objects])
    on_label = overlap(found, np.array([label.box_xywh for label in labels])) >= MATCH_IOU
    for index, label in enumerate(labels):
        ranks = np.flatnonzero(on_label[:, index] & ((matches == index) | (matches == FALSE)))
        if len(ranks) and not label.ignored:
            yield label.class_name, objects[ranks[0]].class_name


class _Tally:
    """Gathers one class's matches, photo by photo."""

    def __init__(self, object_class: ObjectClass, threshold: float) -> None:
        self.object_class, self.threshold = object_class, threshold
        self.boxes: list[tuple[float, int]] = []  # confidence and match
        self.shapes: list[list[tuple[float, int]]] = [[] for _ in _OKS_LEVELS]
        self.visibility: list[Ints] = []  # of every label that counts
        self.errors: list[Floats] = []  # of matched labels: (2, K) pixels and shares, or NaN

    def add(self, photo: Photo, detections: Detections) -> PhotoResult:
        labels = [label for label in photo.labels if label.class_name == self.object_class.name]
        objects = [item for item in detections.objects if item.class_name == self.object_class.name]
        confidences = [item.confidence for item in objects]
        matches = match(labels, objects)
        self.boxes += zip(confidences, matches, strict=True)
        parts = len(self.object_class.parts)  # none, for a model of boxes on labels that have parts
        self.visibility += [label.visibility[:parts] for label in labels if not label.ignored]
        worst: tuple[str | None, float] = None, 0.0
        if parts and objects:
            distances = _distances(labels, objects, namings(self.object_class.turn_idx, parts))
            crowds = np.array([label.ignored for label in labels], bool)
            blank = crowds | np.array([not label.visibility.any() for label in labels], bool)
            similarity = _similarity(labels, distances)
            for rows, level in zip(self.shapes, _OKS_LEVELS, strict=True):
                rows += zip(confidences, _assign(similarity, blank, crowds, level), strict=True)
            for index in np.flatnonzero(matches >= 0):
                label = labels[matches[index]]
                pixels = np.where(label.visibility > 0, distances[index, matches[index]], np.nan)
                shares = pixels / max(*label.box_xywh[2:], 1)
                self.errors.append(np.stack([pixels, shares]))
                if (largest := float(np.nan_to_num(shares).max())) > worst[1]:
                    worst = self.object_class.parts[np.nan_to_num(shares).argmax()], largest
        accepted = matches[np.array(confidences) >= self.threshold]
        missed = sum(not label.ignored for label in labels) - int((accepted >= 0).sum())
        return PhotoResult(photo.name, missed, int((accepted == FALSE).sum()), *worst)

    def result(self) -> ClassResult:
        objects, parts = len(self.visibility), len(self.object_class.parts)
        accepted = np.array([m for confidence, m in self.boxes if confidence >= self.threshold])
        visibility = np.reshape(self.visibility, (objects, parts))
        errors = np.reshape(self.errors, (len(self.errors), 2, parts))
        shaped, points = int(visibility.any(axis=1).sum()), int(np.count_nonzero(visibility))
        return ClassResult(
            name=self.object_class.name,
            objects=objects,
            found=int((accepted >= 0).sum()),
            missed=objects - int((accepted >= 0).sum()),
            false_alarms=int((accepted == FALSE).sum()),
            box_ap50=_average_precision(self.boxes, objects),
            keypoint_ap=_mean([_average_precision(r, shaped) for r in self.shapes if shaped]),
            pck=int((errors[:, 1] <= _PCK_RADIUS).sum()) / points if points else None,
            parts=tuple(
                PartScore(
                    name,
                    int(np.count_nonzero(visibility[:, part])),
                    int((visibility[:, part] == Visibility.VISIBLE).sum()),
                    _median(errors[:, 0, part]),
                    _median(errors[:, 1, part]),
                )
                for part, name in enumerate(self.object_class.parts)
            ),
        )


def _assign(closeness: Floats, ignored: Bools, crowds: Bools, least: float) -> Ints:
    """Give each row in turn its closest free column, or else an ignored one. Crowds stay free."""
    matches, free = np.full(len(closeness), FALSE), np.ones(len(ignored), bool)
    for row in np.flatnonzero((closeness >= least).any(axis=1)):
        offers = closeness[row] * free
        if offers.max() >= least:
            ranks = (offers >= least) * (offers + ~ignored)
            column = np.argsort(ranks, kind="stable")[-1]  # of equals the last, as in COCO
            matches[row], free[column] = IGNORED if ignored[column] else column, crowds[column]
    return matches


def _distances(labels: Sequence[Label], objects: Sequence[FoundObject], orders: Ints) -> Floats:
    """(objects, labels, K) pixels. To a label with no parts: how far outside its surroundings.

    A symmetric object's parts count in whichever of their `orders` suits each label best.
    """
    found = np.array([[(part.x, part.y) for part in item.parts] for item in objects])
    distances, found = np.empty((len(objects), len(labels), found.shape[1])), found[:, orders]
    for index, label in enumerate(labels):
        corner, size = np.reshape(label.box_xywh, (2, 2))
        nearest = np.clip(found, corner - size, corner + 2 * size)
        wanted = label.parts_xy if label.visibility.any() else nearest
        apart = np.linalg.norm(found - wanted, axis=3)
        best = apart[..., label.visibility > 0].sum(axis=2).argmin(axis=1)
        distances[:, index] = apart[np.arange(len(apart)), best]
    return distances


def _similarity(labels: Sequence[Label], distances: Floats) -> Floats:
    """(objects, labels) of COCO's object keypoint similarity."""
    similarity = np.empty(distances.shape[:2])
    for index, label in enumerate(labels):
        spread = 2 * (2 * _OKS_SIGMA) ** 2 * max(label.box_xywh[2] * label.box_xywh[3], 1e-9)
        counted = (label.visibility > 0) | ~label.visibility.any()
        similarity[:, index] = np.exp(-(distances[:, index, counted] ** 2) / spread).mean(axis=1)
    return similarity


def _precision_recall(rows: list[tuple[float, int]], objects: int) -> Floats:
    """(3, N) confidence, precision and recall, from the most confident row down."""
    confidence, matches = np.reshape([row for row in rows if row[1] != IGNORED], (-1, 2)).T
    order = np.argsort(-confidence, kind="stable")
    hits = np.cumsum(matches[order] >= 0)
    return np.stack([confidence[order], hits / (np.arange(len(hits)) + 1), hits / max(objects, 1)])


def _average_precision(rows: list[tuple[float, int]], objects: int) -> float:
    _, precision, recall = _precision_recall(rows, objects)
    envelope = np.append(np.maximum.accumulate(precision[::-1])[::-1], 0)
    return float(envelope[np.searchsorted(recall, np.linspace(0, 1, 101))].mean())


def _curve(rows: list[tuple[float, int]], objects: int) -> tuple[CurvePoint, ...]:
    points = _precision_recall(rows, objects).T[: 3 * objects]  # the rest is only false alarms
    step = len(points) // _CURVE_POINTS + 1
    return tuple(CurvePoint(*point) for point in points[::step].tolist())


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None


def _median(values: Floats) -> float | None:
    known = values[~np.isnan(values)]
    return float(np.median(known)) if len(known) else None
