"""Gives a reply the turned boxes that the corners of its objects make."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from partwise.results import Detections, FoundObject
from partwise.turned_box import TurnedBox


def with_turned_boxes(found: Detections, class_names: Collection[str]) -> Detections:
    """The corners of these classes are the model's own, so they aren't listed as their parts."""
    return replace(
        found,
        objects=tuple(_boxed(x) if x.class_name in class_names else x for x in found.objects),
        parts=tuple(
            replace(part, learned=True) if part.class_name in class_names else part
            for part in found.parts
        ),
    )


def _boxed(found: FoundObject) -> FoundObject:
    box = TurnedBox.of_corners(np.array([complex(part.x, part.y) for part in found.parts]))
    return replace(found, parts=(), turned_size=(box.width, box.height))
