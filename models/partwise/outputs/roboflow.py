"""The reply of Roboflow's inference server, which `supervision` and `inference-sdk` read."""

import uuid
from collections.abc import Sequence
from typing import Any

from partwise.data.dataset import ObjectClass
from partwise.outputs.native import classification_to_json, optional, pixel
from partwise.results import Classification, Detections, PlacedPart


def to_roboflow(
    detections: Detections, classes: Sequence[ObjectClass], keypoint_confidence: float = 0.0
) -> dict[str, Any]:
    """Detections as Roboflow's reply, in which `x` and `y` are the centres of the boxes.

    Clients find a part by its slot, so one under `keypoint_confidence` is zeroed, never left out.
    """
    ids = {cls.name: index for index, cls in enumerate(classes)}
    return {
        "image": {"width": detections.width, "height": detections.height},
        "truncated": detections.truncated,
        "predictions": [
            {
                "x": pixel(found.box.x + found.box.width / 2),
                "y": pixel(found.box.y + found.box.height / 2),
                "width": pixel(found.box.width),
                "height": pixel(found.box.height),
                "confidence": float(found.confidence),
                "class": found.class_name,
                "class_id": ids[found.class_name],
                "detection_id": str(uuid.uuid4()),
                "visible_share": optional(found.visible_share, 3),
                "keypoints": [
                    _keypoint(part, slot, keypoint_confidence)
                    for slot, part in enumerate(found.parts)
                ],
            }
            for found in detections.objects
        ],
    }


def classification_to_roboflow(
    classification: Classification, classes: Sequence[ObjectClass]
) -> dict[str, Any]:
    """A classification as Roboflow's reply: all `predictions`, and the likeliest as `top`."""
    ids, best = {cls.name: index for index, cls in enumerate(classes)}, classification.classes[0]
    reply = classification_to_json(classification)
    return {
        "image": reply["image"],
        "predictions": [entry | {"class_id": ids[entry["class"]]} for entry in reply["classes"]],
        "top": best.class_name,
        "confidence": float(best.confidence),
    }


def _keypoint(part: PlacedPart, slot: int, least: float) -> dict[str, Any]:
    x, y, confidence = (part.x, part.y, part.confidence) if part.confidence >= least else (0, 0, 0)
    place = {"x": pixel(x), "y": pixel(y), "confidence": float(confidence)}
    return {**place, "class": part.name, "class_id": slot}
