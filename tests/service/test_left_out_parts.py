"""A part that no training photo labels is left out of the model, and nothing else shifts."""

from dataclasses import replace

import numpy as np
import pytest
from benchmarks.servers import wait_for_job, zipped

import partwise
from partwise.data import Dataset

KEPT = [0, 2, 4]


@pytest.fixture(scope="module")
def model(trained_once, valve_dataset):
    """The valve's second and fourth parts are labelled only in the test split."""
    mask = np.isin(np.arange(5), KEPT)
    photos = [
        replace(
            photo, labels=tuple(replace(x, visibility=x.visibility * mask) for x in photo.labels)
        )
        for photo in valve_dataset.photos[:7]
    ]
    photos.append(replace(valve_dataset.photos[8], split="test"))
    valve = replace(valve_dataset.classes[0], parts_xyz_mm=tuple((n, n * n, 0) for n in range(5)))
    return trained_once("left-out", Dataset((valve,), tuple(photos)))


def test_the_model_lacks_those_parts_and_says_so(model):
    [valve] = model.classes
    assert valve.parts == ("inlet", "body", "wheel")
    assert [x for x, _, _ in valve.parts_xyz_mm] == KEPT
    assert "out: 'outlet', 'bonnet'" in model.report.warnings[0]


def test_replies_and_scores_line_up_with_the_datasets_parts(
    live, name, model, valve_dataset, valve_photo
):
    client, path = live.client, f"/v1/models/{name}"
    client.post(f"{path}/versions", files={"file": model.to_bytes()}).raise_for_status()
    labels = zipped(replace(valve_dataset, photos=(valve_photo,)))
    client.post("/v1/datasets", data={"name": name}, files={"file": labels}).raise_for_status()
    job = wait_for_job(client, client.post(f"{path}/evaluate", json={"dataset": name}).json())
    [scores] = job["evaluation"]["classes"]
    assert [part["name"] for part in scores["parts"]] == list(model.classes[0].parts)
    assert scores["pck"] == 1

    coco = {"format": "coco"}
    for reply in (
        client.post(f"{path}/detect", content=valve_photo.read(), params=coco),
        client.get(f"/v1/jobs/{job['id']}/results", params=coco),
    ):
        keypoints = np.reshape(reply.json()[0]["keypoints"], (5, 3))
        assert not keypoints[[1, 3]].any()
        errors = [abs(keypoints[KEPT, :2] - x.parts_xy[KEPT]).max() for x in valve_photo.labels]
        assert min(errors) < 12


def test_classes_that_are_padded_to_one_length_train(shared, small_recipes):
    dataset = partwise.load_dataset(shared / "cases/yolo_padded_classes")
    bracket, pin = partwise.train(dataset, basis="gradients", second_look=False).classes
    assert [part[-1] for part in bracket.parts + pin.parts] == list("12345")
    assert (len(bracket.parts), len(pin.parts)) == (3, 2)
