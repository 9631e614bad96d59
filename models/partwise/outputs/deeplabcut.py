"""The table of DeepLabCut's `analyze_videos`: a row a frame, and three columns a body part."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence

from partwise.data.dataset import ObjectClass
from partwise.outputs.native import pixel
from partwise.outputs.table import Cell, Source, csv_text, probability
from partwise.results import Detections, FoundObject, Pose

# How many of each class, or their names in the order of their tracks' arrival.
Individuals = int | Mapping[str, int] | Mapping[str, Sequence[str]]


def to_deeplabcut(
    results: Iterable[tuple[Source, Detections]],
    classes: Sequence[ObjectClass],
    individuals: Individuals = 1,
) -> Iterator[str]:
    """Yield DeepLabCut's CSV: a row a frame, and columns for `individuals` of each class.

    One individual of one class gives the single-animal layout, and more the multi-animal one. A
    track keeps its columns; an object with none takes those of the one last seen nearest to it.
    A class with no parts has the body part "centre". Cells of an absent individual are NaN.
    """
    yield csv_text((title, *names) for title, names in header(classes, individuals).items())
    for source, values in rows(results, classes, individuals):
        cells: list[Cell] = ["NaN" if math.isnan(value) else value for value in values]
        yield csv_text([[source, *cells]])


def header(classes: Sequence[ObjectClass], individuals: Individuals) -> dict[str, tuple[str, ...]]:
    """The header's rows, by their titles."""
    columns = [
        ("partwise", name, part, coordinate)
        for cls in classes
        for name in _names(individuals, cls)
        for part in cls.parts or ("centre",)
        for coordinate in ("x", "y", "likelihood")
    ]
    titles = "scorer", "individuals", "bodyparts", "coords"
    levels = dict(zip(titles, zip(*columns, strict=True), strict=True))
    if sum(len(_names(individuals, cls)) for cls in classes) == 1:
        del levels["individuals"]
    return levels


def rows(
    results: Iterable[tuple[Source, Detections]],
    classes: Sequence[ObjectClass],
    individuals: Individuals,
) -> Iterator[tuple[Source, list[float]]]:
    """Each frame's numbers, in the order of the header."""
    slots = [_Slots(len(_names(individuals, cls))) for cls in classes]
    for source, detections in results:
        row: list[float] = []
        for cls, own in zip(classes, slots, strict=True):
            for found in own.place([o for o in detections.objects if o.class_name == cls.name]):
                row += _values(found) if found else [math.nan] * 3 * (len(cls.parts) or 1)
        yield source, row


def points_of(found: FoundObject) -> list[tuple[float, float, float]]:
    """x, y and confidence of each part, or of the centre if there are none."""
    points = [(part.x, part.y, part.confidence) for part in found.parts]
    return points or [(found.pose.x, found.pose.y, found.confidence)]


class _Slots:
    """The columns of one class."""

    def __init__(self, count: int) -> None:
        self._poses: list[Pose | None] = [None] * count  # last seen in each
        self._of_track: dict[int | None, int] = {}

    def place(self, objects: list[FoundObject]) -> list[FoundObject | None]:
        """Tracks go in the order of their arrival, and other objects nearest first."""
        slots: list[FoundObject | None] = [None] * len(self._poses)
        if objects and objects[0].track is not None:
            for found in objects:
                if (slot := self._of_track.setdefault(found.track, len(self._of_track))) < len(
                    slots
                ):
                    slots[slot] = found
            return slots
        pairs = sorted(
            (math.hypot(o.pose.x - pose.x, o.pose.y - pose.y) if pose else math.inf, n, slot)
            for n, o in enumerate(objects[: len(slots)])
            for slot, pose in enumerate(self._poses)
        )
        placed = set()
        for _, n, slot in pairs:
            if slots[slot] is None and n not in placed:
                slots[slot], self._poses[slot] = objects[n], objects[n].pose
                placed.add(n)
        return slots


def _names(individuals: Individuals, cls: ObjectClass) -> Sequence[str]:
    own = individuals if isinstance(individuals, int) else individuals[cls.name]
    return [f"{cls.name}{number + 1}" for number in range(own)] if isinstance(own, int) else own


def _values(found: FoundObject) -> list[float]:
    return [
        value
        for x, y, confidence in points_of(found)
        for value in (pixel(x), pixel(y), probability(confidence))
    ]
