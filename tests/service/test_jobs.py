import os
import signal
from contextlib import suppress
from pathlib import Path

from benchmarks.servers import QUICK, quick_dataset, wait_for, wait_for_job

import partwise


def train(server, name, dataset="quick", **options):
    request = {"name": name, "dataset": dataset, **QUICK, **options}
    reply = server.client.post("/v1/models", json=request)
    assert reply.status_code == 202, reply.text
    return reply.json()


def status(server, job):
    return server.client.get(f"/v1/jobs/{job['id']}").json()["status"]


def test_training_makes_versions_that_record_what_made_them(live, name):
    client, photo = live.client, quick_dataset().photos[0]
    for version in (1, 2):
        job = wait_for_job(client, train(live, name, seed=version))
        assert (job["status"], job["progress"], job["error"]) == ("succeeded", 1, None)
        reply = client.post(f"/v1/models/{name}/classify", content=photo.read()).json()
        assert reply["model"]["version"] == job["version"] == version
    assert {entry["class"] for entry in reply["classes"]} == {"valve", "pliers"}

    model = client.get(f"/v1/models/{name}").json()
    assert (model["dataset"], model["job"], model["options"]["seed"]) == ("quick", job["id"], 2)
    assert model["report"]["training_photos"] == 8
    labels = client.get(f"/v1/models/{name}/versions/2/labels").json()["photos"]
    stored = client.get("/v1/datasets/quick/photos").json()["items"]
    assert [(p["sha256"], p["labels"]) for p in labels] == [
        (p["sha256"], p["labels"]) for p in stored
    ]
    bundle = client.get(f"/v1/models/{name}/versions/2/bundle").content
    assert partwise.load_model(bundle).threshold == model["threshold"]

    listed = client.get("/v1/jobs", params={"model": name, "status": "succeeded"}).json()
    assert [each["version"] for each in listed["items"]] == [2, 1]
    assert client.delete(f"/v1/jobs/{job['id']}").status_code == 204
    assert client.get("/v1/jobs", params={"model": name}).json()["total"] == 1
    assert client.get(f"/v1/models/{name}").json()["version"] == 2


def test_a_job_keeps_its_photos_when_its_dataset_goes(live, name, quick_zip, valve_photo):
    client = live.client
    client.post("/v1/datasets", data={"name": name}, files={"file": quick_zip})
    photos = f"/v1/datasets/{name}/photos"
    label = '[{"class": "valve", "box": {"x": 0, "y": 0, "width": 99, "height": 99}}]'
    for n, fields in enumerate([{"labels": label}, {"labels": label, "split": "test"}, {}]):
        unique = valve_photo.read() + f"{name}{n}".encode()
        client.post(photos, files={"image": unique}, data=fields).raise_for_status()
    with live.child_frozen():
        job = train(live, name, dataset=name)
        wait_for(lambda: status(live, job) == "running")
        assert client.delete(f"/v1/datasets/{name}").status_code == 204
        assert client.get("/health").is_success
        assert client.post("/v1/models/valves/detect", content=valve_photo.read()).is_success
    assert wait_for_job(client, job)["status"] == "succeeded"
    # The labelled one counts; the test photo and the unlabelled one don't.
    assert client.get(f"/v1/models/{name}").json()["report"]["training_photos"] == 9


def test_cancelling_ends_the_process_and_publishes_nothing(live, name, quick_bundles, refused):
    client = live.client
    client.post(f"/v1/models/{name}-deleted/versions", files={"file": quick_bundles[0]})
    with live.child_frozen() as child:
        running = train(live, name)
        wait_for(lambda: status(live, running) == "running")
        queued, of_deleted, kept = (train(live, name + end) for end in ("", "-deleted", "-kept"))
        client.delete(f"/v1/models/{name}-deleted")
        for job in (queued, running, running):
            assert client.post(f"/v1/jobs/{job['id']}/cancel").json()["status"] == "cancelled"
        wait_for(lambda: child not in live.children())
    assert wait_for_job(client, kept)["status"] == "succeeded"
    assert {status(live, job) for job in (running, queued, of_deleted)} == {"cancelled"}
    for gone in (name, f"{name}-deleted"):
        refused(client.get(f"/v1/models/{gone}"), 404, "not_found")
    refused(client.post(f"/v1/jobs/{kept['id']}/cancel"), 409, "conflict", "succeeded")
    refused(client.get(f"/v1/jobs/{kept['id']}/results"), 409, "conflict", "training")


def test_jobs_give_way_to_other_processes_and_other_sessions(live):
    [child] = wait_for(live.children)
    assert wait_for(lambda: os.getpriority(os.PRIO_PROCESS, child) >= 10)
    if (session := Path(f"/proc/{child}/autogroup")).exists():
        assert wait_for(lambda: session.read_text().endswith("nice 10\n"))
        assert os.getsid(child) != os.getsid(live.popen.pid)


def test_the_child_leaves_standard_input_unread(live):
    """On Windows, importing NumPy or SciPy waits for any read of a piped standard input to end."""
    [child] = wait_for(live.children)
    assert wait_for(lambda: Path(f"/proc/{child}/fd/0").readlink() == Path(os.devnull), 60)


def test_a_process_that_is_always_killed_fails_its_job_with_the_reason(live, name):
    """As the kernel does to one that runs out of memory."""
    with live.child_frozen():
        job = train(live, name)
        wait_for(lambda: status(live, job) == "running")

        def kill_again():
            for child in live.children():
                with suppress(ProcessLookupError):
                    os.kill(child, signal.SIGKILL)
            return status(live, job) != "running"

        wait_for(kill_again)
    job = wait_for_job(live.client, job)
    assert (job["status"], job["error_code"]) == ("failed", "job_cut_off")
    assert "memory" in job["error"]
    assert wait_for_job(live.client, train(live, name))["version"] == 1


def test_a_missing_backbone_and_a_deadline_fail_their_jobs(launch, quick_zip, tmp_path):
    api = launch("serve", "--no-worker")
    api.client.post("/v1/datasets", data={"name": "quick"}, files={"file": quick_zip})
    worker = launch("worker", backbone_path=tmp_path / "absent")
    job = wait_for_job(api.client, train(api, "m", basis="backbone"))
    assert (job["status"], job["error_code"]) == ("failed", "backbone_unavailable")
    assert "PARTWISE_BACKBONE_PATH" in job["error"]
    assert worker.stop(signal.SIGTERM) == 0

    launch("worker", job_timeout_s=0.01)
    job = wait_for_job(api.client, train(api, "m"))
    assert (job["status"], job["error_code"]) == ("failed", "job_timed_out")
    assert api.children() == []
