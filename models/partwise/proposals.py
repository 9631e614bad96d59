"""Turns found objects into labels for a person to accept or correct."""

from collections.abc import Collection, Mapping

import numpy as np

from partwise.data.dataset import Label, Visibility
from partwise.model import Model
from partwise.results import FoundObject


def hidden_at_times(model: Model) -> dict[str, list[str]]:
    """By class, the parts that some training label hides."""
    return {
        cls.name: [part.name for part in cls.parts if part.visible < part.labelled]
        for cls in model.report.held_out.classes
    }


def as_label(found: FoundObject, hidden: Mapping[str, Collection[str]]) -> Label:
    """An unseen part is proposed as hidden only if it is among those of `hidden_at_times`.

    Otherwise it is far more likely in plain view, and the model has yet to learn its look.
    """
    own = hidden.get(found.class_name, ())
    states = [
        Visibility.HIDDEN if part.name in own and not part.seen else Visibility.VISIBLE
        for part in found.parts
    ]
    parts_xy = np.reshape([(part.x, part.y) for part in found.parts], (-1, 2)).round(2)
    return Label(
        found.class_name,
        found.box.xywh,
        parts_xy,
        np.array(states, int),
        turned_box=found.turned_box,
        individual=found.individual,
    )
