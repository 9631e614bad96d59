import io
from contextlib import closing

import numpy as np
import pytest
from benchmarks.servers import wait_for_job
from tests import arena

from partwise.video import Video
from partwise_service.database import Database
from partwise_service.jobs.store import start_job
from partwise_service.settings import Settings
from partwise_service.videos import store, submit, work

SCENES = arena.crossing(3)


@pytest.fixture
def clip(tmp_path):
    return {"file": ("walks/Käfer 1.mp4", arena.write(tmp_path / "a.mp4", SCENES).read_bytes())}


def check_results(client, job):
    """Both beetles are in every frame, in their own columns from start to end, and are drawn."""
    address = f"/v1/jobs/{job['id']}/tracks"
    summary = client.get(address).json()
    assert summary["frames"] == len(SCENES) and "swap" in summary["doubtful"][0]["reasons"]
    assert [(each["track"], each["missing"]) for each in summary["tracks"]] == [(1, 0), (2, 0)]
    table = client.get(f"{address}/deeplabcut").text.splitlines()
    heads = np.genfromtxt(table, delimiter=",", skip_header=4)[:, 1:3]
    wanted = np.array([[arena.parts_of(*beetle)[0] for beetle in both] for both in SCENES])
    assert abs(wanted - heads[:, None])[[0, -1]].max(axis=(0, 2)).min() < 4
    drawn = client.get(f"{address}/mp4").content
    times = [frame.time_s for frame in Video(lambda: io.BytesIO(drawn)).frames()]
    np.testing.assert_allclose(times, np.arange(len(SCENES)) / arena.FPS, atol=1e-3)


def test_a_video_gives_tracks_and_frames_to_label(live, name, clip, beetle_model, refused):
    client = live.client
    client.post(f"/v1/models/{name}/versions", files={"file": beetle_model.to_bytes()})
    job = wait_for_job(client, client.post(f"/v1/models/{name}/track", files=clip).json())
    assert (job["kind"], job["status"]) == ("track", "succeeded"), job
    check_results(client, job)
    address = f"/v1/jobs/{job['id']}"
    assert [o["track"] for o in client.get(f"{address}/tracks/json").json()[0]["objects"]] == [1, 2]
    assert "time_s,track,filled" in client.get(f"{address}/tracks/csv").text
    for format in ("h5", "slp"):
        assert client.get(f"{address}/tracks/{format}").content.startswith(b"\x89HDF")
    refused(client.get(f"{address}/results"), 409, "conflict", "/tracks")

    client.post("/v1/datasets", data={"name": name})
    [photo] = client.post(f"{address}/review", json={"dataset": name}).json()["photos"]
    first, second = SCENES[arena.frame_of(photo["name"])]
    assert photo["name"].startswith("Käfer 1_frame") and photo["labels"] is None
    assert abs(first[0] - second[0]) < arena.LENGTH
    dataset = f"/v1/datasets/{name}"
    assert client.get(f"{dataset}/assist").json()["tracked_photos"] == [photo["id"]]
    proposal = client.get(f"{dataset}/assist/proposals/{photo['id']}").json()
    tracked = client.get(f"{address}/tracks/json").json()[arena.frame_of(photo["name"])]["objects"]
    heads = [[each["parts"][0]["x"] for each in own] for own in (proposal["labels"], tracked)]
    assert heads[0] == pytest.approx(heads[1], abs=0.011) and len(heads[0]) == 2
    assert client.get(dataset).json()["labelled_images"] == 0
    # Parts may have traded names, so a proposal doesn't outlive an edit of the classes.
    edit = {
        "classes": [{"name": "beetle", "parts": ["head"]}],
        "revision": proposal["classes_revision"],
    }
    client.put(f"{dataset}/classes", json=edit).raise_for_status()
    assert client.get(f"{dataset}/assist/proposals/{photo['id']}").status_code == 404

    assert client.get(f"{address}/video").content == clip["file"][1]
    listed = client.get(f"/v1/jobs?model={name}").json()["items"]
    assert [each["video"] for each in (job, *listed)] == ["Käfer 1.mp4"] * 2
    picked = [client.post(f"/v1/datasets/{name}/frames?count=4", files=clip) for _ in range(2)]
    assert len(picked[0].json()["photos"]) >= 3
    assert picked[1].json() == {"photos": [], "already_there": 4}


def test_a_job_that_is_cut_off_carries_on_from_its_last_stretch(
    client, database_url, clip, beetle_model, monkeypatch, count_rows
):
    for module in (store, submit):
        monkeypatch.setattr(module, "PIECE_BYTES", 1000)
    monkeypatch.setattr(work, "_STRETCH_FRAMES", 3)
    client.post("/v1/models/beetles/versions", files={"file": beetle_model.to_bytes()})
    job = client.post("/v1/models/beetles/track", files=clip).json()
    saved, add_piece = [], store.add_piece

    def dying_once_in_each_stage(connection, job_id, name, position, blob):
        saved.append((name, position))
        if position == 3 and saved.count((name, position)) == 1:
            raise SystemExit
        add_piece(connection, job_id, name, position, blob)

    monkeypatch.setattr(store, "add_piece", dying_once_in_each_stage)
    with closing(Database(Settings(database_url=database_url).url)) as database:
        with database.write() as connection:
            row = start_job(connection, job["id"])
        for _ in range(2):
            with pytest.raises(SystemExit):
                work.run_tracking(database, row, beetle_model)
            assert 0 < client.get(f"/v1/jobs/{job['id']}").json()["progress"] < 1
        for _ in range(2):  # a task may also run again once it is done
            work.run_tracking(database, row, beetle_model)
    starts = [0, 3, *range(3, len(SCENES), 3)]
    assert saved == [*((name, n) for name in ("tracks", "drawn") for n in starts), ("summary", 0)]
    for time_s, first in [(-1, 0), (0.119, 0), (0.12, 3), (0.3, 6), (99, starts[-1])]:
        stretch = client.get(f"/v1/jobs/{job['id']}/stretch?time_s={time_s}").json()
        assert stretch["frames"][0]["frame"] == first
        assert stretch["next_s"] == (None if time_s == 99 else (first + 3) / arena.FPS)
    check_results(client, job)
    client.delete(f"/v1/jobs/{job['id']}")
    assert count_rows("blobs") == 1


def test_what_is_refused_or_cancelled_leaves_no_video_behind(
    client, clip, beetle_model, quick_bundles, refused, count_rows
):
    client.post("/v1/models/beetles/versions", files={"file": beetle_model.to_bytes()})
    client.post("/v1/models/kinds/versions", files={"file": quick_bundles[0]})
    address = "/v1/models/beetles/track"
    for reply, words in [
        (client.post(address, files={"file": ("a.mp4", b"text")}), "'a.mp4' is not a video"),
        (client.post(f"{address}?start=900", files=clip), f"has {len(SCENES)} frames"),
        (client.post("/v1/models/kinds/track", files=clip), "names whole photos"),
    ]:
        assert reply.status_code == 422 and words in reply.json()["detail"]
    job = f"/v1/jobs/{client.post(address, files=clip).json()['id']}"
    refused(client.get(f"{job}/tracks"), 409, "conflict", "queued")
    assert count_rows("job_files") == 1
    assert client.post(f"{job}/cancel").json()["status"] == "cancelled"
    assert count_rows("job_files") == 0
