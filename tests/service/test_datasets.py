import io
import json
import zipfile
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from benchmarks.servers import quick_dataset, zipped
from tests.partwise.data.writers import encoded, random_dataset
from tests.partwise.data.writers import zipped as zip_of

import partwise
from partwise.errors import ArchiveError
from partwise_service.database import now
from partwise_service.datasets.staging import staged, store_dataset
from partwise_service.datasets.tables import datasets
from partwise_service.errors import ConflictError
from partwise_service.sweep import sweep


def upload(client, archive, name="mugs", **fields):
    return client.post("/v1/datasets", data={"name": name, **fields}, files={"file": archive})


def rezipped(archive, change):
    with zipfile.ZipFile(io.BytesIO(archive)) as source:
        files = {name: change(name, source.read(name)) for name in source.namelist()}
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as target:
        for name, content in files.items():
            target.writestr(name, content)
    return buffer.getvalue()


def test_upload_list_read_and_delete(client, quick_zip, count_rows, refused):
    reply = upload(client, quick_zip, "Größe 2")
    assert reply.status_code == 201
    dataset = reply.json()
    assert (dataset["name"], dataset["images"], dataset["objects"]) == ("Größe 2", 8, 8)
    assert dataset["classes"][0] == {
        "name": "valve",
        "parts": ["inlet", "outlet", "body", "bonnet", "wheel"],
    }
    assert client.get("/v1/datasets/Größe 2").json() == dataset
    refused(upload(client, quick_zip, "Größe 2"), 409, "name_taken", "Größe 2")

    upload(client, quick_zip, "copy")
    assert count_rows("blobs") == 8
    pages = [client.get("/v1/datasets", params={"limit": 1, "offset": n}).json() for n in range(3)]
    assert sorted(item["name"] for page in pages for item in page["items"]) == ["Größe 2", "copy"]
    assert {page["total"] for page in pages} == {2}

    assert client.delete("/v1/datasets/Größe 2").status_code == 204
    refused(client.get("/v1/datasets/Größe 2"), 404, "not_found", "Größe 2")
    assert (count_rows("photos"), count_rows("blobs")) == (8, 8)
    client.delete("/v1/datasets/copy")
    assert (count_rows("datasets"), count_rows("photos"), count_rows("blobs")) == (0, 0, 0)


def test_folders_become_classes_only_once_confirmed(client, count_rows, refused):
    archive = zip_of({"monday/a.jpg": encoded(), "tuesday/b.jpg": encoded(32, 32)}).getvalue()
    reply = upload(client, archive)
    refused(reply, 422, "folders_unconfirmed", "folders_as_classes")
    assert (reply.json()["folders"], count_rows("datasets")) == (["monday", "tuesday"], 0)
    for answer, classes in (("true", ["monday", "tuesday"]), ("false", [])):
        dataset = upload(client, archive, answer, folders_as_classes=answer).json()
        assert [cls["name"] for cls in dataset["classes"]] == classes
        assert (dataset["images"], dataset["labelled_images"]) == (2, len(classes))


def test_an_exports_warning_counts_every_photo(client):
    dataset = random_dataset(0, n_photos=66, prefix="Förderband " * 10)
    photos = [replace(p, labels=(replace(p.labels[0], ignored=True),)) for p in dataset.photos]
    upload(client, zipped(replace(dataset, photos=tuple(photos))))
    header = client.get("/v1/datasets/mugs/export?format=yolo").headers["Partwise-Warnings"]
    [warning] = json.loads(header)
    assert warning.count(".jpg") + int(warning.split()[-2]) == 66 and len(header) < 1000


def test_mirror_pairs_are_stored_and_follow_their_parts(client, refused):
    dataset = random_dataset(0)
    cls = replace(dataset.classes[0], flip_idx=(1, 0, 2))
    stored = upload(client, zipped(replace(dataset, classes=(cls,)))).json()
    assert stored["classes"][0]["flip_idx"] == [1, 0, 2]

    def edit(revision, **fields):
        change = {"classes": [{"name": "object", **fields}], "revision": revision}
        return client.put("/v1/datasets/mugs/classes", json=change)

    parts = ["3", "left", "new", "2"]
    moved = edit(1, parts=parts, renamed_parts={"1": "left"}).json()
    assert moved["classes"][0]["flip_idx"] == [0, 3, 2, 1]
    refused(edit(2, parts=parts, flip_idx=[1, 2, 0, 3]), 422, "bad_labels", "flip_idx")
    assert edit(2, parts=parts, flip_idx=[2, 1, 0, 3]).status_code == 200
    exported = partwise.load_dataset(client.get("/v1/datasets/mugs/export").content)
    assert exported.classes[0].flip_idx == (2, 1, 0, 3)


def test_bad_uploads_are_explained_and_leave_nothing(client, quick_zip, count_rows, refused):
    def damage(suffix, cut):
        return rezipped(quick_zip, lambda n, data: data[:cut] if n.endswith(suffix) else data)

    refused(upload(client, b"not a zip"), 422, "bad_archive", "zip")
    refused(upload(client, b""), 422, "bad_archive")
    refused(upload(client, quick_zip[:-50]), 422, "bad_archive")
    refused(upload(client, damage("scene_7.jpg", 2000)), 422, "bad_image", "scene_7.jpg")
    refused(upload(client, damage(".json", 300)), 422, "bad_labels", ".json")
    refused(upload(client, quick_zip, coordinates="sideways"), 422, "bad_request", "upright")
    for name in ("a/b", "..", " mugs", "a\0b", "x" * 101, ""):
        refused(upload(client, quick_zip, name), 422, "bad_request", "'name'")
    # A slip in the field's name must not make an empty dataset, with the photos thrown away.
    reply = client.post("/v1/datasets", data={"name": "mugs"}, files={"zip": quick_zip})
    refused(reply, 422, "bad_request", "'zip'")
    assert count_rows("datasets") == count_rows("blobs") == 0


def test_export_gives_back_what_was_uploaded(client):
    dataset = quick_dataset()
    dataset = replace(
        dataset,
        photos=(replace(dataset.photos[0], split="test"), *dataset.photos[1:]),
        camera_matrix=(600.0, 0.0, 112.0, 0.0, 600.0, 112.0, 0.0, 0.0, 1.0),
        classes=tuple(
            replace(kind, parts_xyz_mm=tuple((n, n * n, n**3) for n in range(len(kind.parts))))
            for kind in dataset.classes
        ),
    )
    upload(client, zipped(dataset))
    reply = client.get("/v1/datasets/mugs/export")
    exported = partwise.load_dataset(io.BytesIO(reply.content))
    assert (exported.classes, exported.camera_matrix) == (dataset.classes, dataset.camera_matrix)
    by_content = {photo.read(): photo for photo in exported.photos}
    for photo in dataset.photos:
        copy = by_content[photo.read()]
        assert copy.split == photo.split
        np.testing.assert_allclose(copy.labels[0].parts_xy, photo.labels[0].parts_xy, atol=0.01)
        np.testing.assert_array_equal(copy.labels[0].visibility, photo.labels[0].visibility)
    yolo = client.get("/v1/datasets/mugs/export", params={"format": "yolo"})
    assert upload(client, yolo.content, "again").json()["objects"] == 8


def test_a_failure_after_some_photos_are_stored_leaves_nothing(client, count_rows):
    def unreadable():
        raise ArchiveError("gone")

    dataset = quick_dataset()
    photos = (*dataset.photos * 30, replace(dataset.photos[0], read=unreadable))
    with pytest.raises(ArchiveError):
        store_dataset(client.app.state.service.database, "mugs", replace(dataset, photos=photos))
    assert count_rows("datasets") == count_rows("photos") == count_rows("blobs") == 0


def test_the_sweep_spares_an_upload_until_it_is_abandoned(client, count_rows):
    database = client.app.state.service.database
    photo = replace(quick_dataset().photos[0], labelled=False)

    def stalling():
        yield from [photo] * 200
        sweep(database)
        assert count_rows("photos") == 200
        assert client.get("/v1/datasets").json()["total"] == 0
        with database.write() as connection:
            connection.execute(datasets.update().values(updated_at=now() - timedelta(hours=1)))
        sweep(database)
        assert count_rows("photos") == count_rows("blobs") == 0
        yield photo

    with pytest.raises(ConflictError, match="stalled"), staged(database, stalling()):
        pass
