import lzma
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from benchmarks.servers import fresh_database

import partwise
from partwise_service.backup import restore_backup
from partwise_service.errors import SchemaError
from partwise_service.migrate import known_revisions, open_database
from partwise_service.settings import Settings
from partwise_service.tables import is_own, metadata

STORED = Path(__file__).with_name("stored")


def test_the_migrations_make_the_tables_that_the_code_declares(database_url):
    options = {"include_name": is_own, "compare_type": True}
    settings = Settings(database_url=database_url)
    with closing(open_database(settings)) as database, database.read() as connection:
        assert (
            compare_metadata(MigrationContext.configure(connection, opts=options), metadata) == []
        )


def test_several_processes_start_at_once_on_an_empty_database(backend, launch, tmp_path):
    with fresh_database(backend, tmp_path) as url:
        workers = [launch("worker", database_url=url) for _ in range(3)]
        for worker in workers:
            worker.wait_for_output("The worker is ready")
            worker.stop()
            assert '"error"' not in worker.output


def test_a_newer_releases_database_is_refused(database_url):
    settings = Settings(database_url=database_url)
    with closing(open_database(settings)) as database, database.write() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(SchemaError, match="Upgrade partwise"):
        open_database(settings)


@pytest.mark.parametrize("revision", known_revisions())
def test_a_stored_database_of_each_schema_opens(
    revision, backend, database_url, make_client, tmp_path
):
    file = tmp_path / "stored.sqlite"
    file.write_bytes(lzma.decompress((STORED / f"database-{revision}.sqlite.xz").read_bytes()))
    if backend == "sqlite":
        client = make_client(database_url=f"sqlite:///{file}")
    else:
        restore_backup(Settings(database_url=database_url), file, replace=False)
        client = make_client()
    photo = client.get("/v1/datasets/things/photos").json()["items"][0]
    assert photo["labels"][0]["parts"][0]["name"] == "inlet"
    content = client.get(f"/v1/datasets/things/photos/{photo['id']}/file").content
    model = client.get("/v1/models/things").json()
    assert (model["pinned_version"], model["report"]["training_photos"]) == (1, 8)
    assert len(client.get("/v1/models/things/versions/1/labels").json()["photos"]) == 8
    assert client.post("/v1/models/things/classify", content=content).json()["classes"]
    job = client.get("/v1/jobs", params={"kind": "evaluate"}).json()["items"][0]
    assert client.get(f"/v1/jobs/{job['id']}").json()["evaluation"]["photos"] == 8
    assert len(client.get(f"/v1/jobs/{job['id']}/results").json()["photos"]) == 8


def test_the_stored_bundle_still_finds_what_it_found():
    model = partwise.load_model(STORED / "bundle-1.safetensors")
    found = model.detect(STORED / "photo.jpg").objects[0]
    recorded = (STORED / "bundle-1.txt").read_text().split()
    places = [number for part in found.parts for number in (part.x, part.y)]
    assert places == pytest.approx(list(map(float, recorded)), abs=1)
