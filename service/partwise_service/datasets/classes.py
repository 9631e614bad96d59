"""Edits a dataset's classes and parts, and takes its labels along."""

import itertools
from collections import Counter
from dataclasses import dataclass

import sqlalchemy as sa

from partwise.data import check_classes
from partwise.data.dataset import ObjectClass, category_ids
from partwise.errors import LabelError
from partwise_service.database import Row
from partwise_service.datasets import store
from partwise_service.datasets.labels import Stored, to_classes
from partwise_service.datasets.schemas import ClassEdit, ClassesEdit
from partwise_service.errors import ConflictError, StaleRevisionError


@dataclass(frozen=True)
class _Heir:
    """What an old class has become: its name, and the new name of each part that is kept."""

    name: str
    parts: dict[str, str]


def edit_classes(connection: sa.Connection, dataset: Row, change: ClassesEdit) -> None:
    if change.revision != dataset.classes_revision:
        raise StaleRevisionError(
            f"The classes of '{dataset.name}' are at revision {dataset.classes_revision}, not "
            f"{change.revision}: somebody else has changed them. Read them, and edit again."
        )
    old = {kind.name: kind for kind in to_classes(dataset.classes)}
    sources = _sources({e.name: e.renamed_from for e in change.classes}, list(old), "class")
    # A class keeps its COCO id through every edit, so results still fit files exported earlier.
    ids = category_ids(list(old.values()))
    new_ids = itertools.count(max(ids.values(), default=0) + 1)
    heirs, classes = {}, []
    for edit in change.classes:
        before = old.get(sources.get(edit.name, ""), ObjectClass(""))
        heirs[before.name] = _heir(before, edit)
        category_id = ids[before.name] if before.name in ids else next(new_ids)
        classes.append(_edited(before, edit, heirs[before.name], category_id))
    check_classes(classes)
    unchanged = {name: _Heir(name, {p: p for p in kind.parts}) for name, kind in old.items()}
    if any(heirs.get(name) != heir for name, heir in unchanged.items()):
        _move_labels(connection, dataset, heirs, change.drop_labels)
    store.record_change(
        connection, dataset.id, classes=classes, classes_revision=dataset.classes_revision + 1
    )


def _sources(renamed_from: dict[str, str | None], old: list[str], what: str) -> dict[str, str]:
    """For each new name that goes on from an old one, that old name."""
    sources = {name: source for name, source in renamed_from.items() if source is not None}
    for source, count in Counter(sources.values()).items():
        if source not in old or count > 1:
            raise LabelError(
                f"The {what} '{source[:200]}' doesn't exist or is renamed twice. Rename each of "
                f"these at most once: {', '.join(old) or 'none'}."
            )
    kept = set(old) - set(sources.values())
    return {name: name for name in renamed_from if name in kept} | sources


def _heir(before: ObjectClass, edit: ClassEdit) -> _Heir:
    renamed_from = {new: old for old, new in edit.renamed_parts.items()}
    if len(renamed_from) < len(edit.renamed_parts) or renamed_from.keys() - set(edit.parts):
        raise LabelError(
            f"In class '{edit.name[:200]}', 'renamed_parts' must give each old name another of the "
            "names in 'parts'."
        )
    wanted = {name: renamed_from.get(name) for name in edit.parts}
    sources = _sources(wanted, list(before.parts), "part")
    return _Heir(edit.name, {old: new for new, old in sources.items()})


def _edited(before: ObjectClass, edit: ClassEdit, heir: _Heir, category_id: int) -> ObjectClass:
    """3-D positions follow their parts. With a new part and no new positions, they are dropped."""
    if edit.parts_xyz_mm is not None and len(edit.parts_xyz_mm) != len(edit.parts):
        raise LabelError(
            f"In class '{edit.name[:200]}', give 'parts_xyz_mm' one row for each part."
        )
    known = dict(zip(map(heir.parts.get, before.parts), before.parts_xyz_mm or (), strict=False))
    shape = edit.parts_xyz_mm or [known[name] for name in edit.parts if name in known]
    whole = tuple(shape) if shape and len(shape) == len(edit.parts) else None
    return ObjectClass(edit.name, tuple(edit.parts), category_id, whole)


def _move_labels(
    connection: sa.Connection, dataset: Row, heirs: dict[str, _Heir], may_drop: bool
) -> None:
    dropped: Counter[str] = Counter()
    moved = {}
    for photo in connection.execute(store.select_photos(dataset.id, labelled=True)):
        labels = [new for label in photo.labels if (new := _moved(label, heirs, dropped))]
        if labels != photo.labels:
            moved[photo.id] = labels
    if dropped and not may_drop:
        counts = ", ".join(f"{count} of {what}" for what, count in dropped.most_common(20))
        raise ConflictError(
            f"This would delete labels: {counts}. To rename, give 'renamed_from' or "
            "'renamed_parts'; to delete them, set 'drop_labels'."
        )
    for photo_id, labels in moved.items():
        store.write_labels(connection, photo_id, labels)


def _moved(label: Stored, heirs: dict[str, _Heir], dropped: Counter[str]) -> Stored | None:
    if (heir := heirs.get(label["class"])) is None:
        dropped[f"class '{label['class']}'"] += 1
        return None
    parts = []
    for part in label["parts"]:
        if part["name"] in heir.parts:
            parts.append(part | {"name": heir.parts[part["name"]]})
        else:
            dropped[f"part '{part['name']}' of '{label['class']}'"] += 1
    return label | {"class": heir.name, "parts": parts}
