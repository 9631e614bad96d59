import csv
import io
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
from benchmarks.servers import wait_for_job, zipped
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import partwise
from partwise import outputs
from partwise.data.demo import demo_dataset
from partwise.evaluation.metrics import evaluate


def results(client, job, **query):
    return client.get(f"/v1/jobs/{job['id']}/results", params=query)


def test_a_batch_gives_what_single_requests_do(live, name, valve_bundle, valve_dataset, refused):
    client = live.client
    client.post(f"/v1/models/{name}/versions", files={"file": valve_bundle})
    with live.child_frozen():
        job = client.post(f"/v1/models/{name}/batch", json={"dataset": "valves"}).json()
        refused(results(client, job), 409, "conflict", "still")
        assert client.delete(f"/v1/models/{name}").status_code == 204
    job = wait_for_job(client, job)
    assert (job["status"], job["photos"], job["failed_photos"]) == ("succeeded", 12, 0)

    found = results(client, job).json()
    assert found.pop("model") == {"name": name, "version": 1}
    for photo, entry in zip(valve_dataset.photos, found["photos"], strict=True):
        single = client.post("/v1/models/valves/detect", content=photo.read()).json()
        del single["model"]
        assert entry == {"photo": photo.name, **single}
    objects = sum(len(entry["objects"]) for entry in found["photos"])
    assert len(results(client, job, format="coco").json()) == objects > 0
    rows = csv.DictReader(io.StringIO(results(client, job, format="csv").text))
    assert len(list(rows)) == 5 * objects


def test_bad_photos_in_a_zip_are_reported_and_the_rest_go_on(live, valve_model, valve_photo):
    good = valve_photo.read()
    files = {"1.jpg": good[:5000], "2.jpg": good, "3.png": b"checksum", "4.jpg": b"", "a.txt": b""}
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for file_name, content in files.items():
            archive.writestr(file_name, content)
    damaged = buffer.getvalue().replace(b"checksum", b"mismatch")
    reply = live.client.post(
        "/v1/models/valves/batch/zip", files={"file": damaged}, params={"min_confidence": 0}
    )
    job = wait_for_job(live.client, reply.json())
    assert (job["status"], job["photos"], job["failed_photos"]) == ("succeeded", 4, 3)
    first, second, *others = results(live.client, job).json()["photos"]
    assert all(entry["photo"] in entry["error"] for entry in (first, *others))
    everything = outputs.to_json(valve_model.detect(good, min_confidence=0))
    assert second["objects"] == everything["objects"]

    errors = {entry["photo"]: entry["error"] for entry in (first, *others)}
    rows = list(csv.DictReader(io.StringIO(results(live.client, job, format="csv").text)))
    assert {row["photo"]: row["error"] for row in rows if not row["class"]} == errors
    assert {(row["photo"], row["error"]) for row in rows if row["class"]} == {("2.jpg", "")}
    entries = results(live.client, job, format="coco").json()
    assert {entry["image_id"]: entry["error"] for entry in entries if "error" in entry} == errors

    # pycocotools takes the failures, and they cost no precision.
    truth, best = COCO(), entries[1] | {"id": 1, "area": 1, "iscrowd": 0}
    images = [{"id": photo} for photo in ("2.jpg", *errors)]
    truth.dataset = {"images": images, "annotations": [best], "categories": [{"id": 1}]}
    truth.createIndex()
    scoring = COCOeval(truth, truth.loadRes(entries), "bbox")
    scoring.evaluate(), scoring.accumulate(), scoring.summarize()
    assert scoring.stats[0] == pytest.approx(1)


def test_evaluation_scores_the_test_split_and_matches_parts_by_name(live, name, valve_model):
    dataset = demo_dataset(5, seed=9)
    tests = [replace(photo, split="test") for photo in dataset.photos[:4]]
    archive = zipped(replace(dataset, photos=(*tests, dataset.photos[4])))
    stored = live.client.post("/v1/datasets", data={"name": name}, files={"file": archive}).json()
    reordered = [kind | {"parts": kind["parts"][::-1]} for kind in stored["classes"]]
    live.client.put(f"/v1/datasets/{name}/classes", json={"classes": reordered, "revision": 1})

    reply = live.client.post("/v1/models/valves/evaluate", json={"dataset": name})
    scores = wait_for_job(live.client, reply.json())["evaluation"]
    pairs = [(photo, valve_model.detect(photo.read(), min_confidence=0)) for photo in tests]
    expected = evaluate(pairs, valve_model.classes, valve_model.threshold)
    assert scores["photos"] == 4
    assert scores["pck"] > 0.5
    for key in ("box_ap50", "keypoint_ap", "pck", "f1"):
        assert scores[key] == pytest.approx(getattr(expected, key), abs=0.01)
    assert scores["worst_photos"][0]["name"] == expected.worst_photos[0].name


def test_an_evaluation_names_the_training_photos(live, name, valve_dataset, valve_photo):
    client, copy = live.client, replace(valve_dataset.photos[0], name="renamed.jpg")
    labels = zipped(replace(valve_dataset, photos=(valve_photo, copy)))
    client.post("/v1/datasets", data={"name": name}, files={"file": labels})
    old = Path(__file__).with_name("stored") / "bundle-1.safetensors"
    client.post(f"/v1/models/{name}/versions", files={"file": old.read_bytes()})
    for model, seen in (("valves", ["renamed.jpg"]), (name, None)):
        job = client.post(f"/v1/models/{model}/evaluate", json={"dataset": name}).json()
        assert wait_for_job(client, job)["evaluation"]["seen_photos"] == seen


def test_a_categoriser_is_scored_by_its_names_wherever_the_boxes_are(live, name, quick_bundles):
    client = live.client
    client.post(f"/v1/models/{name}/versions", files={"file": quick_bundles[1]})
    job = client.post(f"/v1/models/{name}/evaluate", json={"dataset": "quick"}).json()
    scores = wait_for_job(client, job)["evaluation"]
    assert (scores["found"], scores["missed"], scores["box_ap50"]) == (8, 0, 1)


@pytest.mark.parametrize("own_ids, expected", [((None, None), 2), ((5, 9), 9)])
def test_scoring_only_some_classes_keeps_their_coco_ids(
    live, name, quick_zip, quick_bundles, own_ids, expected
):
    client, model = live.client, partwise.load_model(quick_bundles[0])
    classes = [replace(kind, category_id=n) for kind, n in zip(model.classes, own_ids, strict=True)]
    bundle = replace(model, classes=tuple(classes)).to_bytes()
    client.post(f"/v1/models/{name}/versions", files={"file": bundle})
    stored = client.post("/v1/datasets", data={"name": name}, files={"file": quick_zip}).json()
    second_only = {"classes": stored["classes"][1:], "revision": 1, "drop_labels": True}
    client.put(f"/v1/datasets/{name}/classes", json=second_only).raise_for_status()
    job = client.post(f"/v1/models/{name}/evaluate", json={"dataset": name}).json()
    entries = results(client, wait_for_job(client, job), format="coco").json()
    assert {entry["category_id"] for entry in entries} == {expected}


def test_a_lone_class_with_no_name_of_its_own_is_scored(live, name, valve_dataset):
    photos = tuple(
        replace(photo, labels=tuple(replace(x, class_name="object") for x in photo.labels))
        for photo in valve_dataset.photos[:3]
    )
    classes = (replace(valve_dataset.classes[0], name="object"),)
    labels = zipped(replace(valve_dataset, classes=classes, photos=photos))
    live.client.post("/v1/datasets", data={"name": name}, files={"file": labels})
    job = live.client.post("/v1/models/valves/evaluate", json={"dataset": name}).json()
    [scores] = wait_for_job(live.client, job)["evaluation"]["classes"]
    assert (scores["name"], scores["found"]) == ("valve", sum(len(p.labels) for p in photos))


def test_a_dataset_with_no_classes_is_scored_on_its_empty_photos(live, name, valve_photo, refused):
    client, request = live.client, {"dataset": name}
    client.post("/v1/datasets", data={"name": name})
    reply = client.post("/v1/models/valves/evaluate", json=request)
    refused(reply, 422, "bad_request", "no labelled photos")
    files = {"image": ("a.jpg", valve_photo.read())}
    client.post(f"/v1/datasets/{name}/photos", data={"labels": "[]"}, files=files)
    job = client.post("/v1/models/valves/evaluate", json=request).json()
    scores = wait_for_job(client, job)["evaluation"]
    assert (scores["found"], scores["false_alarms"]) == (0, len(valve_photo.labels))


def test_a_batch_is_checked_before_it_is_queued(live, name, refused):
    client = live.client
    before = client.get("/v1/jobs").json()["total"]
    client.post("/v1/datasets", data={"name": name})
    classes = [{"name": "cup", "parts": []}]
    client.put(f"/v1/datasets/{name}/classes", json={"classes": classes, "revision": 1})

    def ask(route, **fields):
        return client.post(f"/v1/models/{route}", json={"dataset": "valves", **fields})

    refused(ask("cups/batch"), 404, "not_found", "'cups'")
    refused(ask("valves/batch", version=5), 404, "not_found", "version 5")
    refused(ask("valves/batch", dataset=name), 422, "bad_request", "no photos")
    refused(ask("valves/batch", object_size=[9, 1]), 422, "bad_option", "object_size")
    refused(ask("valves/evaluate", split="valid"), 422, "bad_request", "'valid'")
    refused(ask("valves/evaluate", dataset=name), 422, "bad_labels", "valve")
    refused(client.post("/v1/models/valves/batch/zip", files={"file": b"x"}), 422, "bad_archive")
    assert client.get("/v1/jobs").json()["total"] == before
