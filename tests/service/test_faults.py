"""Real processes, really killed. benchmarks/service_load.py does so at random moments."""

import json
import resource
import signal
import socket
from dataclasses import replace
from pathlib import Path

import pytest
import sqlalchemy as sa
from benchmarks.servers import QUICK, postgres_admin, quick_dataset, wait_for, wait_for_job, zipped

from partwise_service.jobs.recovery import ATTEMPTS

TRAIN = {"name": "m", "dataset": "quick", **QUICK}


@pytest.fixture
def api(client, quick_zip):
    """An API that outlives the processes under test."""
    client.post("/v1/datasets", data={"name": "quick"}, files={"file": quick_zip})
    return client


def wait_until_running(client, job):
    wait_for(lambda: client.get(f"/v1/jobs/{job['id']}").json()["status"] == "running")


def has_ended(pid):
    stat = Path(f"/proc/{pid}/stat")
    return not stat.exists() or " Z " in stat.read_text()


def test_a_peer_takes_over_from_a_killed_worker(api, launch, quick_bundles):
    api.post("/v1/models/other/versions", files={"file": quick_bundles[0]})
    doomed = launch("worker")
    with doomed.child_frozen() as child:
        training = api.post("/v1/models", json=TRAIN).json()
        wait_until_running(api, training)
        peer = launch("worker")
        # The peer works while the first is busy, and leaves a live worker's job alone.
        batch = api.post("/v1/models/other/batch", json={"dataset": "quick"}).json()
        assert wait_for_job(api, batch)["status"] == "succeeded"
        assert "Taking over" not in peer.output
        doomed.stop(signal.SIGKILL)
    wait_for(lambda: has_ended(child))
    assert wait_for_job(api, training)["version"] == 1
    assert api.get("/v1/models/m").json()["versions"] == 1


def test_a_job_that_keeps_killing_its_worker_fails_with_the_reason(api, launch, backend):
    job = api.post("/v1/models", json=TRAIN).json()
    table = "workflow_status" if backend == "sqlite" else "dbos.workflow_status"
    with api.app.state.service.database.write() as connection:  # as those deaths would leave it
        deaths = f"status = 'PENDING', executor_id = 'dead', recovery_attempts = {ATTEMPTS}"
        connection.execute(sa.text(f"UPDATE {table} SET {deaths}"))
    launch("worker")
    job = wait_for_job(api, job)
    assert (job["status"], job["error_code"]) == ("failed", "job_cut_off")
    assert f"{ATTEMPTS} times" in job["error"]


def test_a_kill_during_an_upload_leaves_no_dataset(api, launch, count_rows):
    dataset = quick_dataset()
    many = tuple(replace(dataset.photos[0], name=f"{n}.jpg") for n in range(1500))
    archive = zipped(replace(dataset, photos=many))
    server = launch("serve", "--no-worker")
    request = server.client.build_request(
        "POST", "/v1/datasets", data={"name": "big"}, files={"file": archive}
    )
    headers = "".join(f"{key}: {value}\r\n" for key, value in request.headers.items())
    with socket.create_connection(("127.0.0.1", request.url.port)) as connection:
        connection.sendall(f"POST /v1/datasets HTTP/1.1\r\n{headers}\r\n".encode() + request.read())
        wait_for(lambda: count_rows("photos") > 8, every_s=0.001)
        server.stop(signal.SIGKILL)
    stored = {each["name"]: each["images"] for each in api.get("/v1/datasets").json()["items"]}
    assert stored in ({"quick": 8}, {"quick": 8, "big": 1500})


def test_sigterm_finishes_the_request_and_the_job_in_hand(api, launch, quick_bundles):
    api.post("/v1/models/other/versions", files={"file": quick_bundles[0]})
    server, photo = launch("serve", drain_s=300), quick_dataset().photos[0].read()

    def refuses_connections():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", server.client.base_url.port)) != 0

    with server.child_frozen():
        job = api.post("/v1/models", json=TRAIN).json()
        wait_until_running(api, job)
        waiting = api.post("/v1/models", json=TRAIN).json()
        connection, _ = server.begin_request("POST /v1/models/other/classify", len(photo))
        server.popen.send_signal(signal.SIGTERM)
        wait_for(refuses_connections)
        with connection:
            connection.sendall(photo)
            assert connection.recv(4096).startswith(b"HTTP/1.1 200")
        server.wait_for_output("draining")
    assert server.popen.wait(120) == 0
    statuses = [api.get(f"/v1/jobs/{each['id']}").json()["status"] for each in (job, waiting)]
    assert statuses == ["succeeded", "queued"]


def test_a_job_that_outlasts_the_drain_is_handed_back(api, launch):
    first = launch("worker", drain_s=1)
    with first.child_frozen():
        job = api.post("/v1/models", json=TRAIN).json()
        wait_until_running(api, job)
        assert first.stop(signal.SIGTERM) == 0
    launch("worker")
    assert wait_for_job(api, job)["version"] == 1


@pytest.mark.parametrize("backend", ["postgres"], indirect=True)
def test_postgres_going_away_and_coming_back(api, launch, database_url, quick_bundles, refused):
    url, photo = sa.make_url(database_url), quick_dataset().photos[0].read()
    api.post("/v1/models/other/versions", files={"file": quick_bundles[0]})
    server = launch("serve")
    client = server.client
    assert client.post("/v1/models/other/classify", content=photo).is_success
    with server.child_frozen():
        job = client.post("/v1/models", json=TRAIN).json()
        wait_until_running(client, job)
        postgres_admin(
            f"ALTER DATABASE {url.database} ALLOW_CONNECTIONS false",
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            f"WHERE datname = '{url.database}'",
        )
    wait_for(lambda: client.get("/ready").status_code == 503)
    server.wait_for_output('"attempt": 1')
    refused(client.get("/v1/datasets"), 503, "database_unavailable")
    assert client.get("/health").is_success
    assert "partwise_database_up 0" in client.get("/metrics").text
    assert client.post("/v1/models/other/classify", content=photo).is_success

    postgres_admin(f"ALTER DATABASE {url.database} ALLOW_CONNECTIONS true")
    wait_for(lambda: client.get("/ready").is_success)
    assert wait_for_job(client, job)["version"] == 1
    assert url.password not in server.output
    for line in server.output.splitlines()[1:]:
        json.loads(line)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux's prlimit")
@pytest.mark.parametrize("backend", ["sqlite"], indirect=True)
def test_a_full_disk(api, launch, valve_zip, refused):
    """A limit on the size of its files stands in for the disk."""

    def limit_files(pid, size):
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    def upload():
        return client.post("/v1/datasets", data={"name": "valves"}, files={"file": valve_zip})

    server = launch("serve", log_level="error")
    client = server.client
    with server.child_frozen() as child:
        job = client.post("/v1/models", json=TRAIN).json()
        wait_until_running(client, job)
        for pid in (server.popen.pid, child):
            limit_files(pid, 32_768)
    refused(upload(), 507, "storage_full", "Free some space")
    assert [each["name"] for each in client.get("/v1/datasets").json()["items"]] == ["quick"]

    limit_files(server.popen.pid, resource.RLIM_INFINITY)
    job = wait_for_job(client, job)
    assert (job["status"], job["error_code"]) == ("failed", "storage_full")
    assert client.get("/v1/models").json()["total"] == 0
    limit_files(child, resource.RLIM_INFINITY)
    assert upload().status_code == 201
    assert wait_for_job(client, client.post("/v1/models", json=TRAIN).json())["version"] == 1
