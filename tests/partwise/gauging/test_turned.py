"""A class that is labelled by turned boxes."""

import csv
from dataclasses import astuple, replace

import numpy as np
import pytest
from tests.partwise.gauging.bench import BRACKET, Camera, Plate, placed, scattered

import partwise
from partwise import drawing, outputs, training
from partwise.arrays import to_points, to_xy
from partwise.evaluation.metrics import ClassResult
from partwise.recognisers.base import Trained
from partwise.recognisers.parts.corners import with_corners
from partwise.tracking.trajectories import fill
from partwise.zeroing import with_zeros

CAMERA = Camera()
TILE = Plate("tile", tuple(20 * np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j])), (9 + 9j,), 5, {})


@pytest.fixture(scope="module")
def model():
    trained = partwise.train(CAMERA.turned_dataset(BRACKET, [[(0, 65)]]))
    return partwise.load_model(trained.to_bytes())


def test_one_photo_gives_turned_boxes_at_any_angle_and_no_parts(model):
    assert (model.turned_classes, model.classes[0].parts) == (("bracket",), ())
    found = model.detect(CAMERA.photo(BRACKET, poses := scattered(1)))
    boxes = sorted(astuple(each.turned_box) for each in found.objects)
    wanted = sorted(astuple(CAMERA.turned_box(BRACKET, pose)) for pose in poses)
    np.testing.assert_allclose(boxes, wanted, atol=0.2)
    assert not any(each.parts for each in found.objects)
    assert all(part.learned for part in found.parts)
    again = model.detect(CAMERA.photo(BRACKET, poses), expected=found.objects).objects
    np.testing.assert_allclose(sorted(astuple(x.turned_box) for x in again), wanted, atol=0.2)


def test_the_turned_box_reaches_millimetres_formats_and_drawings(model):
    corners = np.array([-70 - 50j, 70 - 50j, 70 + 50j, -70 + 50j])
    pairs = np.hstack([to_xy(CAMERA.project(corners)), to_xy(corners.conj())])
    plane = partwise.calibrate_plane(pairs=pairs, size=CAMERA.size)
    photo, box = CAMERA.photo(BRACKET, [(0, 210)]), CAMERA.turned_box(BRACKET, (0, 210))
    found = model.detect(photo, calibration=plane)
    [middle] = placed([-0.5j], (0, 210))
    assert astuple(found.objects[0].plane) == pytest.approx(
        (middle.real, -middle.imag, -30), abs=0.1
    )
    listed = outputs.to_json(found)["objects"][0]["turned_box"]
    assert [*listed.values()] == pytest.approx(astuple(box), abs=0.2)
    [row] = csv.DictReader("".join(outputs.to_csv([("a", found)], turned=True)).splitlines())
    columns = "pose_x", "pose_y", "turned_width", "turned_height", "angle_deg"
    assert [float(row[name]) for name in columns] == [*listed.values()]
    [entry] = outputs.to_coco(found, model.classes)
    assert entry["segmentation"][0] == pytest.approx(to_xy(box.corners).ravel(), abs=0.3)
    value = outputs.to_label_studio(found)["result"][0]["value"]
    corner = complex(4.8 * value["x"], 3.6 * value["y"])
    assert (corner, value["rotation"]) == pytest.approx((box.corners[0], 30), abs=0.3)
    changed = (drawing.draw_detections(photo, found, model.classes) != photo).any(axis=2)
    x, y = to_xy((box.corners + np.roll(box.corners, 1)) / 2).astype(int).T
    assert changed[y, x].all()


def test_a_track_s_box_passes_through_the_upright_without_spinning(model):
    before, after = (model.detect(CAMERA.photo(BRACKET, [(0, a)])).objects[0] for a in (86, 98))
    assert fill(before, after, 0.25).turned_box.angle_deg == pytest.approx(89, abs=0.2)


def test_a_model_that_loses_its_turned_boxes_says_that_its_zero_has_moved(model, lever_model):
    assert with_zeros(model, model).report.warnings == model.report.warnings
    [detector] = model.recogniser.detectors
    renamed = replace(detector, object_class=replace(detector.object_class, name="lever"))
    recogniser = replace(model.recogniser, detectors=(renamed,))
    old = replace(model, classes=(replace(model.classes[0], name="lever"),), recogniser=recogniser)
    assert "zero has moved" in with_zeros(lever_model, old).report.warnings[-1]


@pytest.mark.parametrize(("plate", "order"), [(BRACKET, 2), (TILE, 4)], ids=["bracket", "tile"])
def test_the_pixels_name_all_objects_corners_alike(plate, order):
    trays = [scattered(seed) for seed in range(3)]
    dataset = CAMERA.turned_dataset(replace(plate, parts={"any": 0j}), trays)
    cls, photos = with_corners(dataset.classes[0], dataset.photos, partwise.TrainOptions())
    corners = to_points(np.array([x.parts_xy for photo in photos for x in photo.labels]))
    angles = np.radians([angle_deg for poses in trays for _, angle_deg in poses])
    headings = np.sign(corners[:, 1] - corners[:, 0]) * np.exp(-1j * angles)
    assert abs(headings - headings[0]).max() < 1e-6
    assert cls.turn_idx[0] == 4 // order


@pytest.mark.parametrize(("turned", "upright", "kept"), [(1, 1, 1), (0.8, 0.81, 1), (0.8, 0.9, 0)])
def test_upright_boxes_replace_turned_ones_that_find_less(
    model, monkeypatch, turned, upright, kept
):
    def fit(photos, classes, *_):
        score = ClassResult(
            "bracket", 9, 9, 0, 0, turned if classes[0].parts else upright, 0, 0, ()
        )
        report = replace(model.report, held_out=replace(model.report.held_out, classes=(score,)))
        return Trained(classes[0].parts, [], classes=classes), model.calibration, report

    monkeypatch.setattr(training, "_fit", fit)
    dataset = CAMERA.turned_dataset(BRACKET, [[(0, 65)]])
    trained, _, report = training._fit_with_turned_boxes(
        dataset.photos, dataset.classes, [], model.options, print
    )
    assert bool(trained.recogniser) == kept != ("gets no turned box" in report.warnings[0])
