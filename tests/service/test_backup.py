import lzma
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from benchmarks.servers import (
    POSTGRES_URL,
    QUICK,
    fresh_database,
    quick_dataset,
    wait_for,
    wait_for_job,
)

from partwise.limits import MAX_BUNDLE_BYTES
from partwise_service.backup import back_up, restore_backup
from partwise_service.blobs import Blob, blobs, read_blob, store_blobs
from partwise_service.errors import ConflictError, DamagedDataError, SchemaError
from partwise_service.migrate import open_database
from partwise_service.settings import Settings

PATHS = ["datasets", "datasets/quick/photos", "models", "models/m", "models/m/versions", "jobs"]


def contents(client):
    return {path: client.get(f"/v1/{path}").json() for path in PATHS}


def test_everything_moves_to_a_running_service_on_the_other_database(
    backend, client, make_client, launch, quick_zip, quick_bundles, tmp_path
):
    client.post("/v1/datasets", data={"name": "quick"}, files={"file": quick_zip})
    for bundle in quick_bundles:
        client.post("/v1/models/m/versions", files={"file": bundle})
    client.put("/v1/models/m/pin", json={"version": 1})
    job = client.post("/v1/models", json={"name": "m", "dataset": "quick", **QUICK}).json()
    file, photo = tmp_path / "backups" / "today", quick_dataset().photos[0].read()
    file.parent.mkdir()
    assert launch("backup", str(file)).popen.wait(120) == 0
    assert list(file.parent.iterdir()) == [file]

    other = "postgres" if backend == "sqlite" and POSTGRES_URL else "sqlite"
    with fresh_database(other, tmp_path) as url:
        target = make_client(database_url=url)
        assert launch("restore", str(file), database_url=url).popen.wait(120) == 0
        assert contents(target) == contents(client)
        assert target.post("/v1/models/m/classify", content=photo).json()["model"]["version"] == 1
        # New rows get new ids, and the job that was queued is run.
        assert target.post("/v1/datasets", data={"name": "new"}).status_code == 201
        assert target.post("/v1/datasets/new/photos", files={"image": photo}).status_code == 201
        launch("worker", database_url=url)
        assert wait_for_job(target, job)["version"] == 3


def test_restoring_replaces_only_when_asked(client, database_url, quick_bundles, tmp_path):
    settings, file = Settings(database_url=database_url), tmp_path / "backup"
    client.post("/v1/datasets", data={"name": "old"})
    back_up(settings, file)
    client.post("/v1/models/m/versions", files={"file": quick_bundles[0]})
    with pytest.raises(ConflictError, match="--replace"):
        restore_backup(settings, file, replace=False)
    whole = file.read_bytes()
    for content in (b"", b"not a database" * 100, whole[: len(whole) // 2]):
        (bad := tmp_path / "bad").write_bytes(content)
        with pytest.raises(SchemaError, match="not a whole backup"):
            restore_backup(settings, bad, replace=True)
    assert client.get("/v1/models/m").is_success

    restore_backup(settings, file, replace=True)
    assert file.read_bytes() == whole
    assert client.get("/v1/datasets/old").is_success
    wait_for(lambda: client.post("/v1/models/m/classify").status_code == 404)


def test_a_wrong_setting_is_not_backed_up_as_an_empty_database(tmp_path):
    with pytest.raises(SchemaError, match="no partwise database"):
        back_up(Settings(data_dir=tmp_path, database_url=None), tmp_path / "backup")
    assert list(tmp_path.iterdir()) == []


def flipped(content, at, bit=0):
    return content[:at] + bytes([content[at] ^ 1 << bit]) + content[at + 1 :]


@pytest.fixture
def first_release():
    """A backup in the first release's form, which has no checksum."""
    stored = Path(__file__).with_name("stored") / "database-0001.sqlite.xz"
    return lzma.decompress(stored.read_bytes())


def test_any_flipped_bit_or_missing_end_is_refused(client, database_url, quick_zip, tmp_path):
    settings, file = Settings(database_url=database_url), tmp_path / "backup"
    client.post("/v1/datasets", data={"name": "quick"}, files={"file": quick_zip})
    back_up(settings, file)
    client.post("/v1/datasets", data={"name": "later"})
    whole, rng = file.read_bytes(), np.random.default_rng(0)
    places = [*range(100), whole.index(b"inlet"), *rng.integers(len(whole), size=100)]
    damaged = [flipped(whole, at, int(rng.integers(8))) for at in places]
    for content in (*damaged, whole[:-1], whole[:-100], whole[:-4096], whole + b"\0"):
        file.write_bytes(content)
        with pytest.raises(SchemaError, match="not a whole backup"):
            restore_backup(settings, file, replace=True)
    assert client.get("/v1/datasets").json()["total"] == 2


def test_a_backup_with_no_checksum_restores_unless_it_is_damaged(
    client, database_url, first_release, tmp_path
):
    settings, file, whole = Settings(database_url=database_url), tmp_path / "backup", first_release
    client.post("/v1/datasets", data={"name": "kept"})
    for content, reason in (
        (flipped(whole, whole.index(b"JFIF") + 100), "photo '.*' of dataset 'things' is damaged"),
        (flipped(whole, whole.index(b"__metadata__")), "Version 1 of model 'things' is damaged"),
        (whole[:-100], "cut off"),
        (whole.replace(b'"inlet"', b'#inlet"'), "row is damaged"),
        (whole.replace(b'"inlet"', b'"\xe9nlet"'), "row is damaged"),
        (whole.replace(b"pinned_version", b"pinned_versioo"), "row is damaged"),
    ):
        file.write_bytes(content)
        with pytest.raises(SchemaError, match=reason):
            restore_backup(settings, file, replace=True)
    assert [each["name"] for each in client.get("/v1/datasets").json()["items"]] == ["kept"]

    file.write_bytes(whole)
    restore_backup(settings, file, replace=True)
    assert client.get("/v1/datasets/things").json()["images"] == 8


def test_a_damaged_photo_is_neither_served_nor_backed_up(client, database_url, tmp_path, refused):
    content = quick_dataset().photos[0].read()
    client.post("/v1/datasets", data={"name": "mugs"})
    photo = client.post("/v1/datasets/mugs/photos", files={"image": ("a.jpg", content)}).json()
    with client.app.state.service.database.write() as connection:
        connection.execute(blobs.update().values(content=flipped(content, 2000)))
    for route in (f"photos/{photo['id']}/file", f"photos/{photo['id']}/image", "export"):
        refused(client.get(f"/v1/datasets/mugs/{route}"), 500, "damaged_data", "'a.jpg'")
    with pytest.raises(DamagedDataError, match=r"'a\.jpg' of dataset 'mugs'"):
        back_up(Settings(database_url=database_url), tmp_path / "backup")
    assert not (tmp_path / "backup").exists()


@pytest.mark.parametrize("backend", ["postgres"], indirect=True)
def test_postgres_returns_and_backs_up_the_largest_bundle(database_url, tmp_path):
    settings, blob = Settings(database_url=database_url), Blob.of(bytes(MAX_BUNDLE_BYTES))
    with closing(open_database(settings)) as database:
        with database.write() as connection:
            store_blobs(connection, blob)
        assert len(read_blob(database, blob.sha256)) == MAX_BUNDLE_BYTES
    back_up(settings, file := tmp_path / "backup")
    assert file.stat().st_size > MAX_BUNDLE_BYTES
    file.unlink()
