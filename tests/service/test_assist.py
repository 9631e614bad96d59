"""The scratch model through the API. Jobs run in this process, so a test decides when."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from benchmarks.servers import QUICK, zipped

from partwise.data.demo import demo_scene
from partwise.evaluation.metrics import ClassResult, Evaluation, PartScore, PhotoResult
from partwise_service.assist.judging import label_issues
from partwise_service.assist.work import run_assist
from partwise_service.jobs.store import start_job

DATASET, ASSIST = "/v1/datasets/valves", "/v1/datasets/valves/assist"


@pytest.fixture
def valves(client, valve_zip):
    client.post("/v1/datasets", data={"name": "valves"}, files={"file": valve_zip})
    return client.get(f"{DATASET}/photos").json()["items"]


def work(client):
    """Ask for a job and do it, as a worker would."""
    job, database = client.post(ASSIST).json()["job"], client.app.state.service.database
    with database.write() as connection:
        row = start_job(connection, job["id"])
    run_assist(database, row)
    return client.get(ASSIST).json()


def relabel(client, photo, labels):
    change = {"labels": labels, "revision": photo["revision"]}
    return client.put(f"{DATASET}/photos/{photo['id']}/labels", json=change).raise_for_status()


def add(client, name, photo):
    return client.post(f"{DATASET}/photos", files={"image": (name, photo.read())}).json()


def listed(client, which):
    return client.get(f"{ASSIST}/{which}").json()["items"]


def test_it_proposes_ranks_and_reviews(
    client, make_client, valves, valve_photo, count_rows, refused, small_recipes
):
    # A class with too few photos, and a part that no photo has yet, hold nothing up.
    [valve] = client.get(DATASET).json()["classes"]
    classes = [valve | {"parts": [*valve["parts"], "spare"]}, {"name": "tap", "parts": ["spout"]}]
    client.put(f"{DATASET}/classes", json={"classes": classes, "revision": 1}).raise_for_status()
    swapped = [valves[2], valves[9]]
    for photo in swapped:
        first, second = photo["labels"][0]["parts"][2:4]
        first["name"], second["name"] = second["name"], first["name"]
        photo.update(relabel(client, photo, photo["labels"]).json())
    plain = add(client, "plain.jpg", valve_photo)
    strange = add(client, "strange.jpg", demo_scene(4, objects=1, classes=["pliers"]))
    refused(client.get(f"{ASSIST}/proposals/{plain['id']}"), 404, "not_found", "POST")
    assert [item["uncertainty"] for item in listed(client, "queue")] == [None, None]
    before = client.get(DATASET).json()

    state = work(client)
    assert state["up_to_date"]
    assert state["model"]["trained_photos"] == 12
    assert client.post(ASSIST).json() == state
    assert client.get("/v1/models").json()["total"] == 0

    # Another replica answers from the same scratch model, and a proposal changes nothing.
    proposal = make_client().get(f"{ASSIST}/proposals/{plain['id']}").json()
    [label] = proposal["labels"]
    assert (proposal["labelled_by"], label["class"]) == ("model", "valve")
    places = [(part["x"], part["y"]) for part in label["parts"]]
    np.testing.assert_allclose(places, valve_photo.labels[0].parts_xy, atol=10)
    assert client.get(DATASET).json() == before
    assert [item["id"] for item in listed(client, "queue")] == [strange["id"], plain["id"]]

    reviews = listed(client, "reviews")
    assert {review["photo"]["id"] for review in reviews[:2]} == {photo["id"] for photo in swapped}
    assert {review["part"] for review in reviews[:2]} <= {"body", "bonnet"}
    assert client.delete(f"{ASSIST}/reviews/{swapped[0]['id']}").status_code == 204
    assert len(listed(client, "reviews")) == len(reviews) - 1

    # A new photo is ranked by the same model, and only the last job is kept.
    late = add(client, "late.jpg", demo_scene(5, classes=["valve"]))
    assert work(client)["model"] == state["model"]
    assert {i["id"]: i["uncertainty"] for i in listed(client, "queue")}[late["id"]] is not None
    assert client.get("/v1/jobs").json()["total"] == 1

    relabel(client, swapped[1], None)
    assert len(listed(client, "reviews")) == len(reviews) - 2
    relabel(client, plain | {"revision": proposal["revision"]}, proposal["labels"])
    assert plain["id"] not in [item["id"] for item in listed(client, "queue")]
    assert not client.get(ASSIST).json()["up_to_date"]

    # After two parts trade names, the old model's proposals would be wrong.
    classes[0]["renamed_parts"] = {"inlet": "outlet", "outlet": "inlet"}
    client.put(f"{DATASET}/classes", json={"classes": classes, "revision": 2}).raise_for_status()
    refused(client.get(f"{ASSIST}/proposals/{late['id']}"), 404, "not_found", "present classes")

    assert client.delete(DATASET).status_code == 204
    assert [count_rows(table) for table in ("assistants", "uncertainties", "blobs")] == [0, 0, 0]


def test_it_starts_with_the_first_labelled_object(client, valve_dataset, refused):
    few = replace(valve_dataset, photos=(valve_dataset.photos[0], valve_dataset.photos[7]))
    client.post("/v1/datasets", data={"name": "valves"}, files={"file": zipped(few)})
    first, empty = client.get(f"{DATASET}/photos").json()["items"]
    relabel(client, first, [])
    refused(client.post(ASSIST), 422, "too_few_examples", "once an object is labelled")
    relabel(client, empty, first["labels"])
    assert client.post(ASSIST).json()["job"]["status"] == "queued"


def test_replicas_that_ask_at_once_share_one_job(client, make_client, valves, refused):
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda each: each.post(ASSIST), [client, make_client()] * 3))
    [job_id] = {reply.json()["job"]["id"] for reply in replies}
    assert client.get("/v1/jobs").json()["total"] == 1
    refused(client.get(f"/v1/jobs/{job_id}/results"), 409, "conflict", "scratch")
    assert client.delete(ASSIST).status_code == 204
    assert client.get(ASSIST).json() == {
        "model": None,
        "job": None,
        "up_to_date": False,
        "tracked_photos": [],
    }
    assert client.get("/v1/jobs").json()["total"] == 0


def test_it_gives_way_to_a_training(client, valves, quick_zip):
    client.post("/v1/datasets", data={"name": "quick"}, files={"file": quick_zip})
    client.post("/v1/models", json={"name": "quick", "dataset": "quick", **QUICK})
    state = work(client)
    assert (state["job"]["status"], state["model"]) == ("cancelled", None)
    assert client.post(ASSIST).json()["job"]["status"] == "queued"


def test_it_does_not_learn_classes_that_have_changed_since_it_was_queued(client, valves):
    client.post(ASSIST)
    [valve] = client.get(DATASET).json()["classes"]
    edit = valve | {"name": "tap", "renamed_from": "valve"}
    client.put(f"{DATASET}/classes", json={"classes": [edit], "revision": 1}).raise_for_status()
    assert work(client)["job"]["status"] == "cancelled"
    assert client.post(ASSIST).json()["job"]["status"] == "queued"


def test_an_error_counts_against_what_is_usual_for_its_part():
    parts = PartScore("sharp", 9, 9, 1, 0.01), PartScore("vague", 9, 9, 6, 0.06)
    photos = (
        PhotoResult("missed", 1, 0, None, 0),
        PhotoResult("usual", 0, 0, "vague", 0.15),
        PhotoResult("slipped", 0, 0, "sharp", 0.1),
        PhotoResult("fine", 0, 0, "sharp", 0.02),
    )
    result = ClassResult("thing", 9, 8, 1, 0, 1, 1, 1, parts)
    found = label_issues(Evaluation(9, 8, 1, 0, 1, 1, 1, 1, (result,), photos, ()))
    assert [(name, issue.reason) for name, issue in found] == [
        ("slipped", "misplaced"),
        ("missed", "missed"),
    ]
