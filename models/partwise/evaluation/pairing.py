"""Lines up the classes of some labels with a model's, so that the one can score the other."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from partwise.data.dataset import Label, ObjectClass, Photo, Visibility
from partwise.data.importing.unify_names import DEFAULT_CLASS
from partwise.errors import LabelError

Pairs = dict[str, tuple[ObjectClass, ObjectClass]]  # by the labels' name: theirs, and the model's


def pair_classes(labelled: Sequence[ObjectClass], learned: Sequence[ObjectClass]) -> Pairs:
    """The classes to score, in the model's order. One that isn't labelled would be all false
    alarms, so it is left out, unless the photos have no labels but "empty"."""
    own = {cls.name: cls for cls in labelled or learned}
    if len(own) == len(learned) == 1 and DEFAULT_CLASS in (*own, learned[0].name):
        # Some formats can't name a class, so there is no name to mend.
        return {name: (cls, learned[0]) for name, cls in own.items()}
    if pairs := {cls.name: (own[cls.name], cls) for cls in learned if cls.name in own}:
        return pairs
    raise LabelError(
        f"The labels' classes are {list(own)}, and the model's are "
        f"{[cls.name for cls in learned]}. Give them the same names."
    )


def in_model_terms(photo: Photo, pairs: Pairs) -> Photo:
    """The photo with only the paired classes' labels, under the model's names and parts."""

    def converted(label: Label) -> Label:
        own, wanted = pairs[label.class_name]
        order = [own.parts.index(part) if part in own.parts else -1 for part in wanted.parts]
        parts_xy = np.vstack([label.parts_xy, [0, 0]])[order]
        visibility = np.append(label.visibility, Visibility.UNLABELLED)[order]
        return replace(label, class_name=wanted.name, parts_xy=parts_xy, visibility=visibility)

    return replace(photo, labels=tuple(converted(x) for x in photo.labels if x.class_name in pairs))
