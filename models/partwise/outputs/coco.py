"""COCO's results format, which pycocotools' `COCO.loadRes` reads."""

from collections.abc import Sequence
from typing import Any

from partwise.data.dataset import ObjectClass
from partwise.outputs.native import pixel
from partwise.results import Detections


def category_ids(classes: Sequence[ObjectClass]) -> dict[str, int]:
    """The ids that a COCO file gave the classes. Unless each has its own, they count from 1."""
    own = {kind.name: kind.category_id for kind in classes if kind.category_id is not None}
    if len(set(own.values())) == len(classes):
        return own
    return {kind.name: number for number, kind in enumerate(classes, 1)}


def to_coco(
    detections: Detections, classes: Sequence[ObjectClass], image_id: int | str = 0
) -> list[dict[str, Any]]:
    """One entry an object. `image_id` must be the ground truth's, and of the same type.

    Scoring is by distance alone, so a part that is not seen is sent at its likeliest place.
    """
    ids, entries = category_ids(classes), []
    for found in detections.objects:
        entry = {
            "image_id": image_id,
            "category_id": ids[found.class_name],
            "bbox": [pixel(side) for side in found.box.xywh],
            "score": float(found.confidence),
        }
        if found.parts:
            entry["keypoints"] = [
                number
                for part in found.parts
                for number in (pixel(part.x), pixel(part.y), float(part.confidence))
            ]
        entries.append(entry)
    return entries
