"""Apps and servers on real databases. A test that uses one runs on SQLite and on Postgres.

`client` and `make_client` are an app in this process, on a database of its own, with no worker.
`live` is a real `partwise serve` that all tests share, so give what you add there unique names.
`launch` starts further real processes on the test's own database.
"""

import uuid
from contextlib import ExitStack, closing

import pytest
import sqlalchemy as sa
from benchmarks.servers import POSTGRES_URL, fresh_database, launcher, quick_dataset, zipped
from fastapi.testclient import TestClient

import partwise
from partwise.data.demo import demo_dataset, demo_scene
from partwise_service.app import create_app
from partwise_service.database import Database
from partwise_service.jobs.queue import JobQueue
from partwise_service.migrate import open_database
from partwise_service.settings import Settings


@pytest.fixture(scope="session", params=["sqlite", "postgres"])
def backend(request):
    if request.param == "postgres" and not POSTGRES_URL:
        pytest.skip("needs PARTWISE_TEST_POSTGRES_URL, which .ci/postgres prints")
    return request.param


@pytest.fixture(scope="session")
def template_url(backend, tmp_path_factory):
    """A migrated database, since copying one is quicker than migrating."""
    with fresh_database(backend, tmp_path_factory.mktemp("template")) as url:
        with closing(open_database(Settings(database_url=url))) as database:
            JobQueue(database, 1).open()
        yield url


@pytest.fixture
def database_url(backend, template_url, tmp_path):
    with fresh_database(backend, tmp_path, template_url) as url:
        yield url


@pytest.fixture
def count_rows(database_url):
    """`count_rows("blobs")`, for what the API doesn't show."""
    with closing(Database(Settings(database_url=database_url).url)) as database:

        def count(table):
            with database.read() as connection:
                return connection.scalar(sa.text(f"SELECT count(*) FROM {table}"))

        yield count


@pytest.fixture
def make_client(database_url, tmp_path):
    """`make_client(api_key="...")`. Two clients are two replicas on one database."""
    with ExitStack() as stack:

        def make(**settings):
            chosen = {"database_url": database_url, "api_key": None, "detect_key": None} | settings
            app = create_app(Settings(data_dir=tmp_path, **chosen))
            key = chosen["api_key"]
            headers = {"Authorization": f"Bearer {key}"} if key else {}
            return stack.enter_context(TestClient(app, "http://localhost", headers=headers))

        yield make


@pytest.fixture
def client(make_client):
    return make_client()


@pytest.fixture
def launch(database_url, tmp_path):
    """`launch("serve", api_key="...")` gives a `benchmarks.servers.Process`."""
    with launcher(tmp_path, database_url=database_url, worker_timeout_s=1) as launch:
        yield launch


@pytest.fixture(scope="session")
def live(backend, template_url, tmp_path_factory, valve_zip, valve_bundle, quick_zip):
    """It has the datasets `valves` and `quick`, and the model `valves`. Leave them as they are."""
    folder = tmp_path_factory.mktemp("live")
    with (
        fresh_database(backend, folder, template_url) as url,
        launcher(folder, database_url=url) as launch,
    ):
        server = launch("serve")
        for name, archive in (("valves", valve_zip), ("quick", quick_zip)):
            reply = server.client.post("/v1/datasets", data={"name": name}, files={"file": archive})
            reply.raise_for_status()
        reply = server.client.post("/v1/models/valves/versions", files={"file": valve_bundle})
        reply.raise_for_status()
        yield server


@pytest.fixture
def name():
    """A name that nothing on `live` has."""
    return f"test-{uuid.uuid4().hex[:8]}"


@pytest.fixture(scope="session")
def valve_dataset():
    return demo_dataset(12, classes=["valve"])


@pytest.fixture(scope="session")
def valve_zip(valve_dataset):
    return zipped(valve_dataset)


@pytest.fixture(scope="session")
def valve_model(trained_once, valve_dataset):
    """The one model with default options that these tests train."""
    return trained_once("valve", valve_dataset)


@pytest.fixture(scope="session")
def valve_bundle(valve_model):
    return valve_model.to_bytes()


@pytest.fixture(scope="session")
def valve_photo():
    """A `Photo` of one valve in plain view, which was not trained on."""
    return demo_scene(3, objects=1, classes=["valve"], cover=0)


@pytest.fixture(scope="session")
def quick_zip():
    return zipped(quick_dataset())


@pytest.fixture(scope="session")
def quick_bundles():
    """Two different categorisers of a few kilobytes."""
    dataset = quick_dataset()
    return [
        partwise.train(dataset, kind="categoriser", basis=basis).to_bytes()
        for basis in ("colour", "gradients")
    ]


@pytest.fixture(scope="session")
def refused():
    """`refused(reply, 404, "not_found", "mugs")` checks a problem, and words of its detail."""

    def check(reply, status, code, *words):
        assert reply.status_code == status, reply.text
        assert reply.headers["content-type"] == "application/problem+json"
        problem = reply.json()
        assert (problem["status"], problem["code"]) == (status, code), problem
        for word in words:
            assert word in problem["detail"]

    return check
