"""A Label Studio prediction: rectangles and key points, in percent of the image's sides."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from partwise.results import Classification, Detections, FoundObject

RegionType = Literal["rectanglelabels", "keypointlabels", "choices"]


@dataclass(frozen=True)
class Target:
    """Where a name goes in a project: the control tag, the image tag, and the label's value."""

    from_name: str
    to_name: str
    label: str


# Finds the project's label for a class or part; None where the project has no such label.
FindTarget = Callable[[RegionType, str], Target | None]


def default_target(region_type: RegionType, name: str) -> Target:
    """For a project whose controls are named "box", "parts" and "class", and its image "image"."""
    controls = {"rectanglelabels": "box", "keypointlabels": "parts", "choices": "class"}
    return Target(controls[region_type], "image", name)


def to_label_studio(
    result: Detections | Classification, find_target: FindTarget = default_target
) -> dict[str, Any]:
    """A result as a Label Studio prediction, with its `score` and `result`.

    Upright boxes are clipped to the image, and parts outside it are left out. The score is the
    weakest object's, so that sorting by it puts doubtful photos first.
    """
    if isinstance(result, Classification):
        best = result.classes[0]
        target = find_target("choices", best.class_name)
        choices = [_item("choices", target, best.confidence)] if target else []
        return {"score": float(best.confidence), "result": choices}
    size = {"original_width": result.width, "original_height": result.height}
    return {
        "score": float(min((found.confidence for found in result.objects), default=0)),
        "result": [
            region | size
            for found in result.objects
            for region in _regions(found, 100 / result.width, 100 / result.height, find_target)
        ],
    }


def _regions(
    found: FoundObject, per_x: float, per_y: float, find_target: FindTarget
) -> list[dict[str, Any]]:
    regions, parent = [], {}
    if target := find_target("rectanglelabels", found.class_name):
        x, y, width, height = found.box.xywh
        left, top, right, bottom = (
            min(max(edge, 0), 100)
            for edge in (x * per_x, y * per_y, (x + width) * per_x, (y + height) * per_y)
        )
        box = {"x": left, "y": top, "width": right - left, "height": bottom - top, "rotation": 0}
        if turned := found.turned_box:  # Label Studio turns a rectangle about its first corner
            corner = turned.corners[0]
            box = {"x": corner.real * per_x, "y": corner.imag * per_y}
            box |= {"width": turned.width * per_x, "height": turned.height * per_y}
            box["rotation"] = turned.angle_deg % 360
        parent = {"parentID": f"o{found.id}"}  # Label Studio's YOLO export drops points without it
        regions.append(
            {"id": f"o{found.id}", **_item("rectanglelabels", target, found.confidence, **box)}
        )
    for slot, part in enumerate(found.parts):
        x, y = part.x * per_x, part.y * per_y
        if 0 <= x <= 100 and 0 <= y <= 100 and (target := find_target("keypointlabels", part.name)):
            point = _item("keypointlabels", target, part.confidence, x=x, y=y, width=0.5)
            regions.append({"id": f"o{found.id}p{slot}", **parent, **point})
    return regions


def _item(region_type: RegionType, target: Target, score: float, **place: float) -> dict[str, Any]:
    value = {key: round(float(number), 4) for key, number in place.items()}
    return {
        "type": region_type,
        "from_name": target.from_name,
        "to_name": target.to_name,
        "score": float(score),
        "value": {**value, region_type: [target.label]},
    }
