"""Frees the space of deleted datasets, cut-off uploads and files that nothing refers to."""

from datetime import timedelta

import sqlalchemy as sa

from partwise_service import disk
from partwise_service.blobs import blobs
from partwise_service.database import Database, now
from partwise_service.datasets.tables import DISCARDED
from partwise_service.tables import (
    assistants,
    datasets,
    job_files,
    job_photos,
    jobs,
    photos,
    versions,
)

_ABANDONED_AFTER = timedelta(minutes=15)  # an upload touches its dataset with every few photos
_BATCH_ROWS, _BATCH_BLOBS = (
    250,
    100,
)  # so that other writers get their turns, and the log stays small


def sweep(database: Database) -> None:
    """Delete what nothing refers to. Safe at any moment, from any number of processes."""
    abandoned = datasets.c.name.is_(None) & (datasets.c.updated_at < now() - _ABANDONED_AFTER)
    with database.read() as connection:
        dataset_ids = connection.scalars(sa.select(datasets.c.id).where(abandoned)).all()
    for dataset_id in dataset_ids:
        disk.release_reserve(database)
        while not _delete_some_photos(database, abandoned & (datasets.c.id == dataset_id)):
            pass

    holders = photos, job_photos, job_files, versions, assistants
    references = (jobs.c.bundle_sha256, *(table.c.sha256 for table in holders))
    unused = sa.and_(*(~sa.exists().where(column == blobs.c.sha256) for column in references))
    with database.read() as connection:
        hashes = connection.scalars(sa.select(blobs.c.sha256).where(unused)).all()
    for start in range(0, len(hashes), _BATCH_BLOBS):
        disk.release_reserve(database)
        with database.write() as connection:
            chosen = blobs.c.sha256.in_(hashes[start : start + _BATCH_BLOBS])
            connection.execute(blobs.delete().where(chosen, unused))
    disk.shrink(database)


def _delete_some_photos(database: Database, dataset: sa.ColumnElement[bool]) -> bool:
    """Delete some photos of a dataset, and with the last the dataset. Says whether it is gone."""
    some = sa.select(photos.c.id).join(datasets).where(dataset).limit(_BATCH_ROWS)
    with database.write() as connection:
        deleted = connection.execute(photos.delete().where(photos.c.id.in_(some))).rowcount
        if deleted == _BATCH_ROWS:
            # An upload that was only slow must fail now, not be published without these photos.
            connection.execute(datasets.update().where(dataset).values(updated_at=DISCARDED))
            return False
        connection.execute(datasets.delete().where(dataset))
        return True
