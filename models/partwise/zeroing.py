"""Gives a new model's poses their zero: the one that is declared, or the previous model's."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from partwise.data.dataset import ObjectClass
from partwise.errors import OptionError
from partwise.geometry.frames import fit_similarity
from partwise.geometry.shapes import ShapeModel
from partwise.geometry.zeros import Zero
from partwise.model import Model
from partwise.options import TrainOptions
from partwise.turned_box import TurnedBox

_SHORTEST_AXIS = 0.05  # of the object's size, from the origin to the direction's parts


def check_declared(classes: Sequence[ObjectClass], options: TrainOptions) -> None:
    """Raise `OptionError` unless `origin` and `direction` name parts that can serve."""
    for option in "origin", "direction":
        for name in getattr(options, option):
            if not any(_indices(cls, [name]) for cls in classes):
                known = ", ".join(dict.fromkeys(repr(p) for cls in classes for p in cls.parts))
                raise OptionError(
                    f"Option '{option}' names the part {name[:200]!r}, which no class has; the "
                    f"parts are {known[:500] or 'none'}."
                )
    for cls in classes:
        start = _indices(cls, options.origin) or tuple(range(len(cls.parts)))
        if start and start == _indices(cls, options.direction):
            raise OptionError(
                f"Option 'direction' leads nowhere from the origin of class '{cls.name}'. Name "
                "other parts in it, or in 'origin'."
            )


def with_zeros(model: Model, previous: Model | None) -> Model:
    """The model, with poses that agree with those of `previous` where it declares none."""
    earlier = {cls.name: cls for cls in previous.classes} if previous else {}
    shapes, warnings = model.recogniser.shapes, []
    for cls in (cls for cls in model.classes if cls.name in shapes):
        shape = shapes[cls.name]
        own = shape.mean[: shape.labelled]
        # Only about the middle of its parts does a symmetric class have one origin.
        zero = Zero(own - own.mean() if shape.turn_idx else own, shape.size_px)
        if turned := cls.name in model.turned_classes:  # its pose is that of its box
            level = np.exp(-1j * np.radians(TurnedBox.of_corners(own).angle_deg))
            zero = replace(zero, parts=((own - own.mean()) * level).astype(np.complex64))
        if previous and (old := previous.recogniser.shapes.get(cls.name)):
            kept = _inherited(zero, cls, old, earlier[cls.name])
            if kept and (turned or cls.name not in previous.turned_classes):
                zero = kept
            else:
                warnings.append(
                    f"Class '{cls.name}' lacks the parts or turned boxes that set the previous "
                    "model's `pose`, so its zero has moved. Teach any offsets again."
                )
        zero = replace(
            zero,
            origin=_indices(cls, model.options.origin) or zero.origin,
            direction=_indices(cls, model.options.direction) or zero.direction,
        )
        if zero.direction and abs(zero.axes(own[None])[0]) < _SHORTEST_AXIS:
            raise OptionError(
                f"Option 'direction' names parts at the origin of class '{cls.name}'. Name some "
                "that lie away from it."
            )
        shapes[cls.name] = replace(shape, zero=zero)
    report = replace(model.report, warnings=(*model.report.warnings, *warnings))
    return replace(model, recogniser=model.recogniser.with_shapes(shapes), report=report)


def _inherited(
    zero: Zero, cls: ObjectClass, old_shape: ShapeModel, old_class: ObjectClass
) -> Zero | None:
    """The old zero, by the parts' names. A new part lies as it does among the others."""
    old = old_shape.zero or Zero(old_shape.mean[: old_shape.labelled], old_shape.size_px)
    shared = [part for part in cls.parts if part in old_class.parts]
    declared = [[old_class.parts[i] for i in each] for each in (old.origin, old.direction)]
    if len(shared) < min(len(old_class.parts), 2) or {*declared[0], *declared[1]} - {*shared}:
        return None
    parts, rows = zero.parts, list(_indices(cls, shared))
    if len(shared) > 1:
        kept = old.parts[[old_class.parts.index(part) for part in shared]]
        centre, axis = fit_similarity(parts[rows], kept)
        parts = (centre + axis * parts).astype(np.complex64)
        parts[rows] = kept
    return Zero(parts, old.size_px, *(_indices(cls, names) for names in declared))


def _indices(cls: ObjectClass, names: Sequence[str]) -> tuple[int, ...]:
    """Of the parts that are named, as `part` or as `class/part`."""
    return tuple(i for i, part in enumerate(cls.parts) if {part, f"{cls.name}/{part}"} & {*names})
