"""Adds frames of a video to a dataset, as photos to label."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial

import sqlalchemy as sa

from partwise import tracking
from partwise.proposals import as_label
from partwise.video import Video
from partwise_service.assist.store import add_proposal
from partwise_service.blobs import Blob
from partwise_service.database import Database, Row
from partwise_service.datasets.labels import to_classes, to_stored
from partwise_service.datasets.store import add_photo, get_dataset, record_change
from partwise_service.errors import NameTakenError
from partwise_service.videos import store
from partwise_service.videos.schemas import AddedFrames, TrackSummary

Propose = Callable[[sa.Connection, Row, int, int], None]  # a dataset, a frame, its photo's id


def add_frames(
    database: Database,
    name: str,
    video: Video,
    numbers: Sequence[int],
    propose: Propose | None = None,
) -> AddedFrames:
    """A frame at a time, of rising `numbers`. If it is cut off, asking again adds the rest."""
    added = AddedFrames(photos=[], already_there=0)
    for number, photo in zip(numbers, tracking.frames_as_photos(video, numbers), strict=False):
        blob = Blob.of(photo.read())
        try:
            with database.write() as connection:
                dataset = get_dataset(connection, name)
                added.photos.append(add_photo(connection, dataset, photo, blob, None))
                if propose:
                    propose(connection, dataset, number, added.photos[-1].id)
        except NameTakenError:
            added.already_there += 1
    return added


def add_doubtful_frames(
    database: Database, name: str, job: Row, summary: TrackSummary, count: int
) -> AddedFrames:
    """The frames that most need a person. A dataset that has no classes yet takes the model's."""
    with database.write() as connection:
        if not (dataset := get_dataset(connection, name)).classes:
            classes = [
                asdict(replace(cls, left_out=(), turn_idx=None))
                for cls in to_classes(job.request["classes"])
            ]
            revision = dataset.classes_revision + 1
            record_change(connection, dataset.id, classes=classes, classes_revision=revision)
    numbers = tracking.worst_frames(summary.doubtful, count)
    chosen = store.read_frames_numbered(database, job.id, numbers)
    objects = {n: found.objects for n, found in tracking.with_names(chosen, summary.tracks)}
    to_label = partial(as_label, hidden=summary.hidden_at_times)

    def propose(connection: sa.Connection, dataset: Row, number: int, photo_id: int) -> None:
        """With only the classes and parts that the dataset has under the same names."""
        parts = {cls["name"]: cls["parts"] for cls in dataset.classes}
        if known := [found for found in objects[number] if found.class_name in parts]:
            labels = to_stored(map(to_label, known), to_classes(job.request["classes"]))
            for label in labels:
                label["parts"] = [p for p in label["parts"] if p["name"] in parts[label["class"]]]
            add_proposal(connection, dataset, photo_id, labels, [o.confidence for o in known])

    return add_frames(database, name, store.open_source(database, job), numbers, propose)
