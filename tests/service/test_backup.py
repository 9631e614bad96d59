import pytest
from benchmarks.servers import (
    POSTGRES_URL,
    QUICK,
    fresh_database,
    quick_dataset,
    wait_for,
    wait_for_job,
)

from partwise_service.backup import back_up, restore_backup
from partwise_service.errors import ConflictError, SchemaError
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
