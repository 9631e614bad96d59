"""The guide to gauging, run as it stands; and calibrations over HTTP."""

import csv
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from benchmarks.servers import launcher, zipped
from tests.partwise.gauging.bench import HOLES, LEVER, Camera, chessboard, placed, png, scattered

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
