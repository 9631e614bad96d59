"""The CSV of DeepLabCut's `analyze_videos`: a row a frame, and three columns a body part."""

import math
from collections.abc import Iterable, Iterator, Sequence

from partwise.data.dataset import ObjectClass
from partwise.outputs.native import pixel
from partwise.outputs.table import Cell, Source, csv_text, probability
from partwise.results import Detections, FoundObject, Pose


def to_deeplabcut(
    results: Iterable[tuple[Source, Detections]],
    classes: Sequence[ObjectClass],
    individuals: int = 1,
) -> Iterator[str]:
    """Yield DeepLabCut's CSV: a row a frame, and columns for the best `individuals` of each class.

    One individual of one class gives the single-animal layout; more give the multi-animal one, in
    which an object takes the columns of the one last seen nearest to it. A class with no parts
    has the body part "centre". Cells of an absent individual are empty.
    """
    columns = [
        ("partwise", f"{cls.name}{number + 1}", part, coordinate)
        for cls in classes
        for number in range(individuals)
        for part in cls.parts or ("centre",)
        for coordinate in ("x", "y", "likelihood")
    ]
    header = list(zip(("scorer", "individuals", "bodyparts", "coords"), *columns, strict=True))
    if len(classes) * individuals == 1:
        del header[1]
    yield csv_text(header)

    last_seen: list[list[Pose | None]] = [[None] * individuals for _ in classes]
    for source, detections in results:
        row: list[Cell] = [source]
        for cls, poses in zip(classes, last_seen, strict=True):
            objects = [found for found in detections.objects if found.class_name == cls.name]
            for slot, found in enumerate(_keep_slots(objects[:individuals], poses)):
                row += _cells(found) if found else [""] * 3 * (len(cls.parts) or 1)
                poses[slot] = found.pose if found else poses[slot]
        yield csv_text([row])


def _keep_slots(objects: list[FoundObject], poses: list[Pose | None]) -> list[FoundObject | None]:
    """Pair objects with slots, nearest first. Slots never used take what is left."""
    pairs = sorted(
        (math.hypot(found.pose.x - pose.x, found.pose.y - pose.y) if pose else math.inf, n, slot)
        for n, found in enumerate(objects)
        for slot, pose in enumerate(poses)
    )
    slots: list[FoundObject | None] = [None] * len(poses)
    placed = set()
    for _, n, slot in pairs:
        if slots[slot] is None and n not in placed:
            slots[slot] = objects[n]
            placed.add(n)
    return slots


def _cells(found: FoundObject) -> list[Cell]:
    points = [(part.x, part.y, part.confidence) for part in found.parts]
    return [
        cell
        for x, y, confidence in points or [(found.pose.x, found.pose.y, found.confidence)]
        for cell in (pixel(x), pixel(y), probability(confidence))
    ]
