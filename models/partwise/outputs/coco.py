"""COCO's results format, which pycocotools' `COCO.loadRes` reads."""

from collections.abc import Sequence
from typing import Any

from partwise.arrays import to_xy
from partwise.data.dataset import ObjectClass, category_ids
from partwise.outputs.native import optional, pixel
from partwise.results import Detections


def to_coco(
    detections: Detections, classes: Sequence[ObjectClass], image_id: int | str = 0
) -> list[dict[str, Any]]:
    """Detections as COCO results. `image_id` must be the ground truth's, and of the same type.

    Scoring is by distance alone, so a part that is not seen is sent at its likeliest place. A part
    that training left out is sent as zeros, so that the others keep their positions in the list.
    """
    ids, entries = category_ids(classes), []
    left_out = {cls.name: cls.left_out for cls in classes}
    for found in detections.objects:
        entry: dict[str, Any] = {
            "image_id": image_id,
            "category_id": ids[found.class_name],
            "bbox": [pixel(side) for side in found.box.xywh],
            "score": float(found.confidence),
        }
        if found.parts:
            triples = [(pixel(p.x), pixel(p.y), float(p.confidence)) for p in found.parts]
            for index in left_out[found.class_name]:
                triples.insert(index, (0, 0, 0))
            entry["keypoints"] = [number for triple in triples for number in triple]
        if turned := found.turned_box:
            entry["segmentation"] = [[pixel(v) for v in to_xy(turned.corners).ravel().tolist()]]
        if found.visible_share is not None:
            entry["visible_share"] = optional(found.visible_share, 3)
        if detections.truncated:  # the format has no place for the photo as a whole
            entry["truncated"] = True
        entries.append(entry)
    return entries
