"""Stores many photos without holding up other writers, and without ever showing half a dataset.

They go, a few at a time, into a dataset that has no name yet. One update then names it.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

import sqlalchemy as sa
from sqlalchemy.exc import SQLAlchemyError

from partwise.data.dataset import Dataset, ObjectClass, Photo
from partwise.limits import MIB
from partwise_service.blobs import Blob, store_blobs
from partwise_service.database import Database, Row, now
from partwise_service.datasets import store
from partwise_service.datasets.labels import to_stored
from partwise_service.datasets.tables import DISCARDED, datasets, photos
from partwise_service.errors import ConflictError
from partwise_service.sweep import sweep

_TURN_BYTES, _TURN_PHOTOS = 8 * MIB, 200


def store_dataset(database: Database, name: str, dataset: Dataset) -> Row:
    with staged(database, dataset.photos, dataset.classes) as dataset_id:  # noqa: SIM117
        with database.write() as connection:
            keep_staged(connection, dataset_id)
            store.check_name_is_free(connection, name)
            store.record_change(
                connection,
                dataset_id,
                name=name,
                classes=dataset.classes,
                camera_matrix=dataset.camera_matrix,
                warnings=dataset.warnings,
            )
            return store.get_dataset(connection, name)


@contextmanager
def staged(
    database: Database, wanted: Iterable[Photo], classes: Sequence[ObjectClass] = ()
) -> Iterator[int]:
    """Stage photos, and give the id of their dataset. If anything fails, they are swept away."""
    with database.write() as connection:
        dataset_id = connection.execute(datasets.insert().returning(datasets.c.id)).scalar_one()
    try:
        for turn in _turns(wanted):
            rows = [
                store.photo_row(
                    dataset_id,
                    photo,
                    blob.sha256,
                    to_stored(photo.labels, classes) if photo.labelled else None,
                )
                for photo, blob in turn
            ]
            with database.write() as connection:
                keep_staged(connection, dataset_id)
                store_blobs(connection, *(blob for _, blob in turn))
                connection.execute(photos.insert(), rows)
        yield dataset_id
    except Exception:
        with suppress(SQLAlchemyError):  # then a later sweep finds it abandoned
            with database.write() as connection:
                # Not if it has a name: a commit can take effect although its answer is lost.
                unnamed = datasets.update().where(_is_staged(dataset_id))
                connection.execute(unnamed.values(updated_at=DISCARDED))
            sweep(database)
        raise


def keep_staged(connection: sa.Connection, dataset_id: int) -> None:
    """Show the sweep that an upload goes on, or raise if it has been swept."""
    touch = datasets.update().where(_is_staged(dataset_id)).values(updated_at=now())
    if not connection.execute(touch).rowcount:
        raise ConflictError(
            "The upload stalled, or a backup was restored meanwhile. Send it again."
        )


def _is_staged(dataset_id: int) -> sa.ColumnElement[bool]:
    unnamed = datasets.c.name.is_(None) & (datasets.c.updated_at > DISCARDED)
    return (datasets.c.id == dataset_id) & unnamed


def _turns(wanted: Iterable[Photo]) -> Iterator[list[tuple[Photo, Blob]]]:
    turn, size = [], 0
    for photo in wanted:
        turn.append((photo, blob := Blob.of(photo.read())))
        size += len(blob.content)
        if size >= _TURN_BYTES or len(turn) == _TURN_PHOTOS:
            yield turn
            turn, size = [], 0
    if turn:
        yield turn
