"""Reads and writes datasets and their photos."""

import itertools
import posixpath
from typing import Any

import sqlalchemy as sa

from partwise.data.dataset import Photo, Split
from partwise.errors import LimitError
from partwise.limits import MAX_PHOTOS
from partwise_service.blobs import Blob, store_blobs
from partwise_service.database import Row, Select, now
from partwise_service.datasets.labels import Stored, check_labels, to_classes
from partwise_service.datasets.schemas import LabelSchema, Relabel, SavedPhoto
from partwise_service.datasets.tables import DISCARDED, datasets, photos
from partwise_service.errors import ConflictError, NameTakenError, NotFoundError, StaleRevisionError


def select_datasets() -> Select:
    return datasets.select().where(datasets.c.name.is_not(None)).order_by(datasets.c.name)


def get_dataset(connection: sa.Connection, name: str) -> Row:
    if row := connection.execute(datasets.select().where(datasets.c.name == name)).first():
        return row
    raise NotFoundError(f"There is no dataset '{name}'. GET /v1/datasets lists the datasets.")


def check_name_is_free(connection: sa.Connection, name: str) -> None:
    if connection.scalar(sa.select(datasets.c.id).where(datasets.c.name == name)):
        raise NameTakenError(
            f"There is already a dataset '{name}'. Delete it, or use another name."
        )


def check_classes_revision(dataset: Row, revision: int | None) -> None:
    """Refuse a change that was made for other classes: their names may mean other things now."""
    if revision not in (None, dataset.classes_revision):
        raise StaleRevisionError(
            f"The classes of '{dataset.name}' are at revision {dataset.classes_revision}, not "
            f"{revision}: somebody else has changed them. Read them, and redo the change."
        )


def discard_dataset(connection: sa.Connection, dataset_id: int) -> None:
    """Make a dataset vanish at once, however large. The sweep then frees its space."""
    update = datasets.update().where(datasets.c.id == dataset_id)
    connection.execute(update.values(name=None, updated_at=DISCARDED))


def record_change(connection: sa.Connection, dataset_id: int, **fields: Any) -> None:
    """Raise a dataset's revision, set `fields`, and update its counts of photos and objects."""
    totals = sa.select(
        sa.func.count().label("images"),
        sa.func.count(photos.c.labels).label("labelled_images"),
        sa.func.coalesce(sa.func.sum(photos.c.objects), 0).label("objects"),
    )
    counts = connection.execute(totals.where(photos.c.dataset_id == dataset_id)).one()._asdict()
    connection.execute(
        datasets.update()
        .where(datasets.c.id == dataset_id)
        .values(revision=datasets.c.revision + 1, updated_at=now(), **counts, **fields)
    )


def select_photos(
    dataset_id: int, *, labelled: bool | None = None, split: Split | None = None
) -> Select:
    """The query for a dataset's photos, in the order in which they were added."""
    revision = sa.select(datasets.c.classes_revision).where(datasets.c.id == dataset_id)
    query = sa.select(photos, revision.label("classes_revision"))
    query = query.where(photos.c.dataset_id == dataset_id).order_by(photos.c.id)
    if labelled is not None:
        query = query.where(photos.c.labels.is_not(None) if labelled else photos.c.labels.is_(None))
    return query.where(photos.c.split == split) if split else query


def get_photo(connection: sa.Connection, dataset: Row, photo_id: int) -> Row:
    if row := connection.execute(select_photos(dataset.id).where(photos.c.id == photo_id)).first():
        return row
    raise NotFoundError(
        f"Dataset '{dataset.name}' has no photo {photo_id}. "
        f"GET /v1/datasets/{dataset.name}/photos lists its photos."
    )


def photo_row(dataset_id: int, photo: Photo, sha256: str, labels: list[Stored] | None) -> Stored:
    return {
        "dataset_id": dataset_id,
        "name": photo.name,
        "sha256": sha256,
        "width": photo.width,
        "height": photo.height,
        "split": photo.split,
        "labels": labels,
        "objects": len(labels or ()),
    }


def add_photo(
    connection: sa.Connection,
    dataset: Row,
    photo: Photo,
    blob: Blob,
    given: list[LabelSchema] | None,
) -> SavedPhoto:
    if copy := connection.execute(_select_copies(dataset.id, blob.sha256)).first():
        where = " in the test split" if copy.split == "test" else ""
        alias = f", as '{copy.name}'" if copy.name != photo.name else ""
        raise NameTakenError(f"The dataset already has '{photo.name}'{where}{alias}.")
    if dataset.images >= MAX_PHOTOS:
        raise LimitError(f"Dataset '{dataset.name}' is full: the limit is {MAX_PHOTOS:,} photos.")
    labels, warnings = check_labels(given, to_classes(dataset.classes), photo)
    row = photo_row(dataset.id, photo, blob.sha256, labels)
    row["name"] = _free_name(connection, dataset, photo.name)
    store_blobs(connection, blob)
    added = connection.execute(photos.insert().values(row).returning(*photos.c)).one()
    record_change(connection, dataset.id)
    return SavedPhoto(
        **added._asdict(), classes_revision=dataset.classes_revision, warnings=list(warnings)
    )


def relabel_photo(
    connection: sa.Connection, dataset: Row, photo_id: int, change: Relabel
) -> SavedPhoto:
    photo = get_photo(connection, dataset, photo_id)
    check_classes_revision(dataset, change.classes_revision)
    if change.revision != photo.revision:
        raise StaleRevisionError(
            f"'{photo.name}' is at revision {photo.revision}, not {change.revision}: "
            "somebody else has changed its labels. Read the photo again, and redo the change."
        )
    if change.split not in (None, photo.split):
        _check_no_copy_stays(connection, photo)
    labels, warnings = check_labels(change.labels, to_classes(dataset.classes), photo)
    write_labels(connection, photo.id, labels, split=change.split or photo.split)
    record_change(connection, dataset.id)
    return SavedPhoto(**get_photo(connection, dataset, photo_id)._asdict(), warnings=list(warnings))


def write_labels(
    connection: sa.Connection, photo_id: int, labels: list[Stored] | None, **fields: Any
) -> None:
    update = photos.update().where(photos.c.id == photo_id).values(revision=photos.c.revision + 1)
    connection.execute(update.values(labels=labels, objects=len(labels or ()), **fields))


def delete_photo(connection: sa.Connection, dataset: Row, photo_id: int) -> None:
    get_photo(connection, dataset, photo_id)
    connection.execute(photos.delete().where(photos.c.id == photo_id))
    record_change(connection, dataset.id)


def _select_copies(dataset_id: int, sha256: str) -> Select:
    return photos.select().filter_by(dataset_id=dataset_id, sha256=sha256)


def _check_no_copy_stays(connection: sa.Connection, photo: Row) -> None:
    """An import may hold one file twice. Its copies must not end up in different splits."""
    others = _select_copies(photo.dataset_id, photo.sha256).where(photos.c.id != photo.id)
    if copy := connection.execute(others.where(photos.c.split == photo.split)).first():
        raise ConflictError(
            f"'{photo.name}' and '{copy.name}' are the same file, so a model would be tested on a "
            "photo that it was trained on. Delete one of them before you change the split."
        )


def _free_name(connection: sa.Connection, dataset: Row, name: str) -> str:
    """`name`, with a number if another photo has it: cameras reuse names."""
    stem, suffix = posixpath.splitext(name)
    alike = sa.select(photos.c.name).where(
        photos.c.dataset_id == dataset.id, photos.c.name.startswith(stem, autoescape=True)
    )
    taken = set(connection.scalars(alike))
    numbered = (f"{stem} ({number}){suffix}" for number in itertools.count(2))
    return next(free for free in itertools.chain([name], numbered) if free not in taken)
