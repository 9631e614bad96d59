"""Edits a dataset's classes and parts, and renames or deletes their labels to match."""

import itertools
from collections import Counter
from dataclasses import asdict, dataclass, replace

import sqlalchemy as sa

from partwise.data import check_classes, check_geometry
from partwise.data.dataset import ObjectClass, category_ids
from partwise.errors import LabelError
from partwise_service.database import Row
from partwise_service.datasets import store
from partwise_service.datasets.labels import Stored, to_classes
from partwise_service.datasets.schemas import ClassEdit, ClassesEdit, ClassIds
from partwise_service.errors import ConflictError

_MOST_LISTED = 20  # classes and parts, in the refusal to delete their labels


@dataclass(frozen=True)
class _Renaming:
    """An edited class's new name, and `{old name: new name}` for each part that it keeps."""

    name: str
    parts: dict[str, str]


def edit_classes(connection: sa.Connection, dataset: Row, change: ClassesEdit) -> None:
    """Replace the classes. Raises ConflictError if that deletes labels and is not allowed to."""
    store.check_classes_revision(dataset, change.revision)
    check_classes([ObjectClass(edit.name, tuple(edit.parts)) for edit in change.classes])
    old = {cls.name: cls for cls in to_classes(dataset.classes)}
    old_names = _old_names({e.name: e.renamed_from for e in change.classes}, list(old), "class")
    # A class keeps its COCO id through every edit, so results still fit files exported earlier.
    ids = category_ids(list(old.values()))
    new_ids = itertools.count(max(ids.values(), default=0) + 1)
    revision = dataset.classes_revision + 1
    old_ids = {cls["name"]: ClassIds.model_validate(cls) for cls in dataset.classes}
    renamings, classes = {}, []
    for edit in change.classes:
        before = old.get(old_names.get(edit.name, ""), ObjectClass(""))
        renaming = renamings[before.name] = _renaming(before, edit)
        category_id = ids[before.name] if before.name in ids else next(new_ids)
        edited = _edited_class(before, edit, renaming, category_id)
        check_classes([edited])  # now with its mirror pairs
        if edit.parts_xyz_mm and edited.parts_xyz_mm != before.parts_xyz_mm:
            check_geometry(edited)
        stable_ids = _stable_ids(before, old_ids.get(before.name), edit, renaming, revision)
        classes.append(asdict(edited) | stable_ids)
    unchanged = {name: _Renaming(name, {p: p for p in cls.parts}) for name, cls in old.items()}
    if any(renamings.get(name) != renaming for name, renaming in unchanged.items()):
        _rename_labels(connection, dataset, renamings, change.drop_labels)
    store.record_change(connection, dataset.id, classes=classes, classes_revision=revision)


def _old_names(renamed_from: dict[str, str | None], old: list[str], what: str) -> dict[str, str]:
    """`{new name: old name}` for the classes or parts that are kept, renamed or not."""
    old_names = {name: source for name, source in renamed_from.items() if source is not None}
    for source, count in Counter(old_names.values()).items():
        if source not in old or count > 1:
            raise LabelError(
                f"The {what} '{source[:200]}' doesn't exist or is renamed twice. Rename each of "
                f"these at most once: {', '.join(old) or 'none'}."
            )
    kept = set(old) - set(old_names.values())
    return {name: name for name in renamed_from if name in kept} | old_names


def _renaming(before: ObjectClass, edit: ClassEdit) -> _Renaming:
    renamed_from = {new: old for old, new in edit.renamed_parts.items()}
    if len(renamed_from) < len(edit.renamed_parts) or renamed_from.keys() - set(edit.parts):
        raise LabelError(
            f"In class '{edit.name[:200]}', 'renamed_parts' must give each old name another of the "
            "names in 'parts'."
        )
    wanted = {name: renamed_from.get(name) for name in edit.parts}
    old_names = _old_names(wanted, list(before.parts), "part")
    return _Renaming(edit.name, {old: new for new, old in old_names.items()})


def _edited_class(
    before: ObjectClass, edit: ClassEdit, renaming: _Renaming, category_id: int
) -> ObjectClass:
    """The class after an edit. Its 3-D positions and mirror pairs follow their parts."""
    if edit.parts_xyz_mm is not None and len(edit.parts_xyz_mm) != len(edit.parts):
        raise LabelError(
            f"In class '{edit.name[:200]}', give 'parts_xyz_mm' one row for each part."
        )
    kept = before.with_parts(list(renaming.parts))
    edited = replace(kept, parts=tuple(renaming.parts.values())).with_parts(edit.parts)
    return ObjectClass(
        edit.name,
        tuple(edit.parts),
        category_id,
        tuple(edit.parts_xyz_mm) if edit.parts_xyz_mm else edited.parts_xyz_mm,
        edited.flip_idx if edit.flip_idx is None else tuple(edit.flip_idx) or None,
        skeleton=edited.skeleton,
    )


def _stable_ids(
    before: ObjectClass, ids: ClassIds | None, edit: ClassEdit, renaming: _Renaming, revision: int
) -> Stored:
    """The edited class's `ClassIds`, by which a client can follow an edit that it didn't make."""
    new = ClassIds.new(revision, edit.name, edit.parts)
    if ids is None:
        return new
    kept = dict(zip(map(renaming.parts.get, before.parts), ids.part_ids, strict=True))
    return {"id": ids.id, "part_ids": list(map(kept.get, edit.parts, new["part_ids"]))}


def _rename_labels(
    connection: sa.Connection, dataset: Row, renamings: dict[str, _Renaming], may_drop: bool
) -> None:
    dropped: Counter[str] = Counter()
    renamed = {}
    for photo in connection.execute(store.select_photos(dataset.id, labelled=True)):
        labels = [
            new for label in photo.labels if (new := _renamed_label(label, renamings, dropped))
        ]
        if labels != photo.labels:
            renamed[photo.id] = labels
    if dropped and not may_drop:
        listed = dict(dropped.most_common(_MOST_LISTED))
        counts = ", ".join(f"{count} of {what}" for what, count in listed.items())
        if others := dropped.total() - sum(listed.values()):
            counts += f", and {others} more"
        raise ConflictError(
            f"This would delete labels: {counts}. To rename, give 'renamed_from' or "
            "'renamed_parts'; to delete them, set 'drop_labels'."
        )
    for photo_id, labels in renamed.items():
        # Not "empty": only the user's word makes a photo an example of clutter.
        store.write_labels(connection, photo_id, labels or None)


def _renamed_label(
    label: Stored, renamings: dict[str, _Renaming], dropped: Counter[str]
) -> Stored | None:
    if (renaming := renamings.get(label["class"])) is None:
        dropped[f"class '{label['class']}'"] += 1
        return None
    parts = []
    for part in label["parts"]:
        if part["name"] in renaming.parts:
            parts.append(part | {"name": renaming.parts[part["name"]]})
        else:
            dropped[f"part '{part['name']}' of '{label['class']}'"] += 1
    return label | {"class": renaming.name, "parts": parts}
