"""Reads a batch's results a page at a time, so that a download of any size takes little memory."""

from collections.abc import Iterable, Iterator
from typing import Literal

import sqlalchemy as sa
from pydantic import TypeAdapter
from pydantic_core import to_json as encode_json

from partwise import outputs
from partwise.results import Detections
from partwise_service.database import Database, Row
from partwise_service.datasets.labels import to_classes
from partwise_service.jobs import store as jobs
from partwise_service.jobs.tables import job_photos

ResultsFormat = Literal["json", "coco", "csv"]

_PAGE = 100
_PIECE_BYTES = 1 << 16


def finished_photos(database: Database, job_id: str) -> Iterator[tuple[Row, Detections | None]]:
    """Each photo that is done, in order, with its detections, or None if it has an error."""
    detections, after = TypeAdapter(Detections), -1
    while True:
        query = jobs.select_photos(job_id).where(job_photos.c.done, job_photos.c.position > after)
        with database.read() as connection:
            jobs.get_job(connection, job_id)  # deleted meanwhile: an error, not a short list
            rows = connection.execute(query.limit(_PAGE)).all()
        if not rows:
            return
        for row in rows:
            yield row, detections.validate_python(row.result) if row.result else None
        after = rows[-1].position


def encode_results(database: Database, job: Row, format: ResultsFormat) -> Iterator[bytes]:
    """The download, in pieces. Every format lists the photos that failed."""
    return in_pieces(_encode(database, job, format))


def in_pieces(texts: Iterable[bytes]) -> Iterator[bytes]:
    """Many short texts as fewer and longer ones, which are quicker to send."""
    piece = bytearray()
    for text in texts:
        piece += text
        if len(piece) >= _PIECE_BYTES:
            yield bytes(piece)
            piece.clear()
    yield bytes(piece)


def _has_turned_boxes(database: Database, job: Row) -> bool:
    if all(cls.parts for cls in to_classes(job.request["classes"])):
        return False
    results = (found for _, found in finished_photos(database, job.id) if found)
    return any(each.turned_size for found in results for each in found.objects)


def _encode(database: Database, job: Row, format: ResultsFormat) -> Iterator[bytes]:
    photos = finished_photos(database, job.id)
    if format == "csv":
        failed = jobs.select_photos(job.id).where(job_photos.c.error.is_not(None))
        with database.read() as connection:
            errors = bool(connection.scalar(sa.select(failed.exists())))
        results = ((row.name, found or row.error) for row, found in photos)
        plane, turned = bool(job.request.get("plane")), _has_turned_boxes(database, job)
        texts = outputs.to_csv(results, errors=errors, plane=plane, turned=turned)
        yield from (text.encode() for text in texts)
    elif format == "coco":
        classes = to_classes(job.request["classes"])
        yield from json_list(
            entry
            for row, found in photos
            for entry in (outputs.to_coco(found, classes, row.name) if found else [_failure(row)])
        )
    else:
        yield b'{"model":%s,"photos":' % encode_json({"name": job.model, "version": job.version})
        yield from json_list(
            {"photo": row.name, **(outputs.to_json(found) if found else {"error": row.error})}
            for row, found in photos
        )
        yield b"}"


def _failure(row: Row) -> dict[str, object]:
    """A COCO entry of no category, which pycocotools loads and leaves out of its scores."""
    nothing = {"category_id": -1, "bbox": [0, 0, 0, 0], "score": 0}
    return {"image_id": row.name, **nothing, "error": row.error}


def json_list(items: Iterable[object]) -> Iterator[bytes]:
    yield b"["
    for index, item in enumerate(items):
        yield (b",\n" if index else b"\n") + encode_json(item)
    yield b"\n]"
