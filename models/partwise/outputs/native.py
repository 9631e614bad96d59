"""partwise's own JSON. Every reply passes through here, so the dicts are written out directly."""

from dataclasses import asdict
from typing import Any

from partwise.results import Classification, Detections, FoundObject, PlanePoint, PlanePose


def pixel(value: float) -> float:
    """A coordinate to a hundredth of a pixel. Confidences stay whole: rounding would tie them."""
    return round(value * 100) / 100


def optional(value: float | None, digits: int) -> float | None:
    """A figure that not every model can give, rounded."""
    return None if value is None else round(float(value), digits)


def on_plane(place: PlanePoint | PlanePose | None) -> dict[str, float]:
    """Its fields, rounded finely enough for a microscope, whose pixel is a thousandth of a mm."""
    return {name: round(value, 5) for name, value in asdict(place).items()} if place else {}


def to_json(detections: Detections) -> dict[str, Any]:
    """Detections as the HTTP API's JSON: `image`, `objects`, `truncated`, `groups` and `parts`."""
    return {
        **({} if detections.time_s is None else {"time_s": round(detections.time_s, 6)}),
        "image": {"width": detections.width, "height": detections.height},
        "objects": [_object(found) for found in detections.objects],
        "truncated": detections.truncated,
        "groups": [
            {
                "id": group.id,
                "class": group.class_name,
                "parts": list(group.parts),
                "confidence": float(group.confidence),
                "object": group.object,
            }
            for group in detections.groups
        ],
        "parts": [
            {
                "id": part.id,
                "class": part.class_name,
                "name": part.name,
                "x": pixel(part.x),
                "y": pixel(part.y),
                "confidence": float(part.confidence),
                "object": part.object,
                "learned": bool(part.learned),
            }
            for part in detections.parts
        ],
    }


def classification_to_json(classification: Classification) -> dict[str, Any]:
    """A classification as the HTTP API's JSON: `image`, `classes` and any `neighbours`."""
    reply: dict[str, Any] = {
        "image": {"width": classification.width, "height": classification.height},
        "classes": [
            {"class": score.class_name, "confidence": float(score.confidence)}
            for score in classification.classes
        ],
    }
    if classification.neighbours:
        reply["neighbours"] = [
            {"photo": near.photo, "class": near.class_name, "distance": float(near.distance)}
            for near in classification.neighbours
        ]
    return reply


def _object(found: FoundObject) -> dict[str, Any]:
    box, pose = found.box, found.pose
    entry: dict[str, Any] = {
        "id": found.id,
        "class": found.class_name,
        "confidence": float(found.confidence),
        "visible_share": optional(found.visible_share, 3),
        "box": {
            "x": pixel(box.x),
            "y": pixel(box.y),
            "width": pixel(box.width),
            "height": pixel(box.height),
        },
        "pose": {
            "x": pixel(pose.x),
            "y": pixel(pose.y),
            "angle_deg": round(float(pose.angle_deg), 2),
            "scale": round(float(pose.scale), 4),
        },
        "parts": [
            {
                "name": part.name,
                "x": pixel(part.x),
                "y": pixel(part.y),
                "confidence": float(part.confidence),
                "seen": bool(part.seen),
            }
            for part in found.parts
        ],
    }
    if turned := found.turned_box:
        entry["turned_box"] = {name: pixel(value) for name, value in asdict(turned).items()}
    if found.plane:
        entry["plane"] = on_plane(found.plane)
        for fields, part in zip(entry["parts"], found.parts, strict=True):
            fields["plane"] = on_plane(part.plane)
    if found.track is not None:
        entry |= {"track": found.track, "filled": found.filled, "doubts": list(found.doubts)}
        entry["individual"] = found.individual
    if found.pose_3d:
        entry["pose_3d"] = {
            "rotation": list(map(float, found.pose_3d.rotation)),
            "translation_mm": list(map(float, found.pose_3d.translation_mm)),
            "reprojection_px": pixel(found.pose_3d.reprojection_px),
            "confidence": optional(found.pose_3d.confidence, 6),
            "error_mm": optional(found.pose_3d.error_mm, 2),
        }
    return entry
