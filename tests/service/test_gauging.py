"""The guide to gauging, run as it stands; and calibrations over HTTP."""

import csv
import json
import os
import re
import subprocess
import sys
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest
from benchmarks.servers import launcher, wait_for_job, zipped
from tests.partwise.gauging.bench import (
    BRACKET,
    HOLES,
    LEVER,
    Camera,
    chessboard,
    placed,
    png,
    scattered,
)

from partwise import TrainOptions, load_dataset
from partwise.zeroing import with_zeros
from partwise_service.calibrations.inputs import calibrate

GUIDE = (Path(__file__).parents[2] / "docs/gauging.md").read_text("utf-8")
CAMERA = Camera(tilt_deg=12, k1=-0.14)
PAIRS = "10,10,0,0\n400,10,39,0\n400,300,39,29\n10,300,0,29\n200,100,19,9.5\n"
CELL = "/v1/calibrations/cell"


def robot(points):
    return 400 - 150j + np.conj(points)


def lay_out(folder, poses):
    """The guide's files. Of the tray's levers, the first lacks a hole and the second is long."""
    (folder / "golden.zip").write_bytes(zipped(CAMERA.dataset(LEVER, [[(0, 25)]])))
    (folder / "board.png").write_bytes(
        png(CAMERA.board(chessboard((13, 10)), 14, (13, 10), -91 - 70j))
    )
    touched = np.array([-80 - 55j, 80 - 55j, 80 + 55j, -80 + 55j, 10 + 5j])
    rows = zip(CAMERA.project(touched), robot(touched), strict=True)
    lines = (f"{a.real:.2f},{a.imag:.2f},{b.real},{b.imag}\n" for a, b in rows)
    (folder / "pairs.csv").write_text("x_px,y_px,x_mm,y_mm\n" + "".join(lines))
    pivot, pin, stop = HOLES.values()
    tray = CAMERA.photo(LEVER, poses)
    for pose, holes in zip(poses, ([pivot, pin], [pivot, pin + 1, stop]), strict=False):
        near = abs(CAMERA.places - pose[0]) < 35
        tray[near] = CAMERA.photo(LEVER, [pose], holes=holes)[near]
    (folder / "tray.png").write_bytes(png(tray))


def test_the_guide_goes_from_a_golden_part_to_robot_coordinates_and_a_verdict(tmp_path):
    def run(*command):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        return subprocess.check_output(
            command, cwd=tmp_path, env=os.environ | {"PATH": path}, text=True, timeout=600
        )

    lay_out(tmp_path, poses := scattered(3))
    *commands, requests = re.findall("```sh\n(.*?)```", GUIDE, re.S)
    run("bash", "-ec", "".join(commands))
    [program] = re.findall("```python\n(.*?)```", GUIDE, re.S)
    count, no_hole, too_long, *picks = sorted(run(sys.executable, "-c", program).splitlines())
    assert [count, no_hole] == ["count: pass", "fail: no stop"]
    assert too_long in ("fail: spacing 36.0 mm", "fail: spacing 36.1 mm")  # it is 36.014
    picks = sorted([*map(float, line.split()[2:])] for line in picks)
    for pick, pose in zip(picks, sorted(poses[2:], key=lambda p: p[0].real), strict=True):
        pivot, pin, _ = robot(placed(HOLES.values(), pose))
        assert pick == pytest.approx(
            [pivot.real, pivot.imag, np.angle(pin - pivot, deg=True)], abs=0.1
        )

    with launcher(tmp_path) as launch:
        printed = run(
            "bash", "-ec", requests.replace("localhost:8000", launch("serve", "--no-worker").url)
        )
    objects = json.loads(printed[printed.rindex('{"model"') :])["objects"]
    rows = list(csv.DictReader((tmp_path / "tray.csv").read_text().splitlines()))
    served = [part["plane"]["x_mm"] for found in objects for part in found["parts"]]
    assert len(served) == 12
    assert served == pytest.approx([float(row["x_mm"]) for row in rows], abs=0.001)


def test_a_calibration_is_stored_by_name_for_every_replica(
    client, make_client, lever_model, refused
):
    def put(pairs, size="480x360"):
        return client.put(CELL, data={"size": size}, files={"pairs": pairs.encode()})

    def detect(by, **query):
        photo = png(Camera().photo(LEVER, [(0, 0)]))
        return by.post(
            "/v1/models/m/detect", params={"calibration": "cell", **query}, content=photo
        )

    client.post("/v1/models/m/versions", files={"file": lever_model.to_bytes()})
    other = make_client()
    refused(detect(other), 404, "not_found", "calibration 'cell'")
    assert put(PAIRS, "960x720").json()["plane"]["error_mm"] > 0.1
    refused(detect(other), 422, "bad_option", "960×720")
    stored = put(PAIRS.replace("9.5", "9")).json()
    refused(put(PAIRS + "1,2,x,4"), 422, "bad_calibration", "Line 6")
    refused(put(PAIRS, "large"), 422, "bad_calibration", "1920x1080")
    assert [client.get(CELL).json()] == client.get("/v1/calibrations").json()["items"] == [stored]

    pivot = detect(client).json()["objects"][0]["parts"][0]["plane"]
    assert pivot == pytest.approx({"x_mm": 19.4, "y_mm": 15.8}, abs=0.02)
    assert "plane_angle_deg" in detect(client, format="csv").text
    assert detect(client, region="0,0,100,100").json()["objects"] == []
    refused(detect(client, format="coco"), 422, "bad_option", "millimetres")
    assert client.delete(CELL).status_code == 204
    for reply in detect(client), client.get(CELL), client.delete(CELL):
        refused(reply, 404, "not_found", "calibration 'cell'")


def test_a_batch_takes_a_region_and_the_calibration_as_it_was(live, name, lever_model, refused):
    client, model, cell = live.client, f"/v1/models/{name}", f"/v1/calibrations/{name}"
    client.post(f"{model}/versions", files={"file": lever_model.to_bytes()})
    dataset = Camera().dataset(LEVER, [scattered(0)])
    small = Camera(size=(240, 180)).dataset(LEVER, [[]]).photos[0]
    archive = {"file": zipped(replace(dataset, photos=(*dataset.photos, small)))}
    client.post("/v1/datasets", data={"name": name}, files=archive)
    body = {"dataset": name, "region": [0, 0, 240, 360], "calibration": name}
    query = {"region": "0,0,240,360", "calibration": name}
    refused(client.post(f"{model}/batch", json=body), 404, "not_found", "calibration")
    client.put(cell, data={"size": "480x360"}, files={"pairs": PAIRS.encode()})
    refused(client.post(f"{model}/evaluate", json=body), 422, "bad_option", "whole photos")
    refused(client.post(f"{model}/batch", json=body | {"region": [1]}), 422, "bad_option", "region")
    single = client.post(f"{model}/detect", params=query, content=dataset.photos[0].read()).json()
    assert ["plane" in each for each in single["objects"]] == [True, True]
    jobs = [
        client.post(f"{model}/batch", json=body).json(),
        client.post(f"{model}/batch/zip", params=query, files=archive).json(),
    ]
    client.delete(cell)
    for job in jobs:
        results = f"/v1/jobs/{wait_for_job(client, job)['id']}/results"
        good, bad = client.get(results).json()["photos"]
        assert good["objects"] == single["objects"]
        assert "calibration is for 480×360" in bad["error"]
        row = next(csv.DictReader(client.get(results, params={"format": "csv"}).text.splitlines()))
        assert float(row["pose_x_mm"]) == good["objects"][0]["plane"]["x_mm"]
        refused(client.get(results, params={"format": "coco"}), 422, "bad_option", "millimetres")


@pytest.mark.parametrize("backend", ["sqlite"], scope="session")
def test_a_new_version_keeps_the_served_zero_unless_it_declares_one(live, name, lever_model):
    client, photo = live.client, png(Camera().photo(LEVER, [(0, 40)]))
    old = with_zeros(replace(lever_model, options=TrainOptions(origin=["stop"])), None)
    client.post(f"/v1/models/{name}/versions", files={"file": old.to_bytes()})
    archive = zipped(Camera().dataset(LEVER, [[(0, 101)]]))
    client.post("/v1/datasets", data={"name": name}, files={"file": archive})
    body = {"name": name, "dataset": name, "direction": ["pivot"], "second_look": False}
    assert wait_for_job(client, client.post("/v1/models", json=body).json())["version"] == 2
    pose = client.post(f"/v1/models/{name}/detect", content=photo).json()["objects"][0]["pose"]
    pivot, _, stop = Camera().parts(LEVER, (0, 40))
    wanted = stop.real, stop.imag, np.angle(pivot - stop, deg=True), 1
    assert [*pose.values()] == pytest.approx(wanted, abs=0.2)


def test_a_turned_box_is_stored_edited_and_exported(client, refused):
    [photo] = (dataset := Camera().turned_dataset(BRACKET, [[(0, 25)]])).photos
    client.post("/v1/datasets", data={"name": "d"}, files={"file": zipped(dataset)})
    [stored] = client.get("/v1/datasets/d/photos").json()["items"]
    turned = stored["labels"][0]["turned_box"]
    assert turned == pytest.approx(asdict(photo.labels[0].turned_box))

    def put(**changes):
        labels = [{"class": "bracket", "turned_box": turned | changes}]
        address = f"/v1/datasets/d/photos/{stored['id']}/labels"
        return client.put(address, json={"labels": labels, "revision": stored["revision"]})

    refused(put(width=0), 422, "bad_labels", "turned box")
    assert put(angle_deg=-10).status_code == 200
    [label] = load_dataset(client.get("/v1/datasets/d/export").content).photos[0].labels
    assert asdict(label.turned_box) == pytest.approx(turned | {"angle_deg": -10})


@pytest.mark.parametrize(
    "saved",
    [
        ("Cell 4\r\nx;y;X;Y\r\n;;;\r\n" + PAIRS.replace(",", ";").replace(".", ",")).encode(),
        PAIRS.replace(",", "\t").encode("utf-16"),
        PAIRS.replace(",", ", ").encode("utf-8-sig"),
    ],
)
def test_pairs_are_read_however_a_spreadsheet_saved_them(saved):
    rest = dict.fromkeys(["board", "square_mm", "marker_mm", "dictionary"]) | {"size": "480x360"}
    assert calibrate(None, saved, **rest) == calibrate(None, PAIRS.encode(), **rest)
