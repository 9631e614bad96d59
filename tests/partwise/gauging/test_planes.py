"""Calibrations, and what a request gains by one or by a region."""

import csv
from dataclasses import replace

import cv2
import numpy as np
import pytest
from tests.partwise.gauging.bench import LEVER, Camera, chessboard, nearest, placed, scattered

import partwise
from partwise import Board, calibrate_plane, outputs
from partwise.arrays import to_points, to_xy
from partwise.errors import CalibrationError, OptionError
from partwise.geometry.pose import solve_pose
from partwise.recognisers.framework.canvas import Canvas

CAMERA = Camera(tilt_deg=15, k1=-0.14)  # 5% at the photo's corners
SQUARES, CORNER = (13, 10), -91 - 70j
INSIDE = to_points(np.random.default_rng(0).uniform(-1, 1, (50, 2)) * [75, 55])


def robot(points):
    """A frame that is far away, turned and of the other hand."""
    return 900 - 300j + np.exp(0.7j) * np.conj(points)


def pairs_at(points, camera=CAMERA):
    return np.hstack([to_xy(camera.project(points)), to_xy(robot(np.array(points)))])


def errors_px(plane, wanted):
    return abs(to_points(plane.to_mm(to_xy(CAMERA.project(INSIDE)))) - wanted) / plane.mm_per_px


@pytest.fixture(scope="module")
def board_photo():
    return CAMERA.board(chessboard(SQUARES), 14, SQUARES, CORNER)


@pytest.mark.parametrize("squares", [SQUARES, SQUARES[::-1]])
def test_a_chessboard_gives_millimetres_and_its_own_error(board_photo, squares, tmp_path):
    plane = calibrate_plane(board_photo, board=Board(*squares, 14))
    assert errors_px(plane, INSIDE - CORNER - 14 - 14j).max() < 0.1
    assert 0.005 < plane.error_px < 0.1
    assert (plane.points, plane.mm_per_px) == (108, pytest.approx(0.5, abs=0.02))
    plane.save(tmp_path / "cell.json")
    assert partwise.load_calibration(tmp_path / "cell.json") == plane


def test_a_charuco_board_may_be_partly_hidden():
    markers = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_250)
    pattern = cv2.aruco.CharucoBoard((9, 7), 20, 13, markers).generateImage((1080, 840))
    photo = CAMERA.board(pattern, 20, (9, 7), -90 - 70j)
    photo[150:200, 200:270] = 90
    plane = calibrate_plane(photo, board=Board(9, 7, 20, marker_mm=13))
    assert 20 < plane.points < 48
    assert errors_px(plane, INSIDE + 90 + 70j).max() < 0.3


def test_pairs_give_a_robot_s_frame_and_a_board_its_lens(board_photo):
    corners = [-70 - 50j, 70 - 50j, 70 + 50j, -70 + 50j]
    few = calibrate_plane(pairs=pairs_at(corners), size=CAMERA.size)
    assert few.error_mm is None
    assert errors_px(few, robot(INSIDE)).max() > 1
    both = calibrate_plane(board_photo, board=Board(*SQUARES, 14), pairs=pairs_at(corners))
    many = calibrate_plane(pairs=pairs_at(1.1 * INSIDE[:14]), size=CAMERA.size)
    assert max(errors_px(plane, robot(INSIDE)).max() for plane in (both, many)) < 0.1


def test_the_stated_error_is_that_of_new_points():
    pairs = pairs_at(INSIDE[:30])
    pairs[:, 2:] += np.random.default_rng(1).normal(0, 0.3, (30, 2))
    assert calibrate_plane(pairs=pairs, size=CAMERA.size).error_mm == pytest.approx(0.45, abs=0.1)


@pytest.mark.parametrize("seed", range(20))
def test_four_corners_and_a_point_near_their_middle_will_do_by_a_shaky_hand(seed):
    rng, corners = np.random.default_rng(seed), [-70 - 50j, 70 - 50j, 70 + 50j, -70 + 50j]
    pairs = pairs_at([*corners, complex(*rng.normal(0, 8, 2))], Camera())
    pairs[:, 2:] += rng.normal(0, 0.3, (5, 2))
    assert calibrate_plane(pairs=pairs, size=CAMERA.size).error_mm < 1.5


SQUARE = [[10, 10, 0, 0], [400, 10, 40, 0], [400, 300, 40, 30], [10, 300, 0, 30]]


@pytest.mark.parametrize(
    ("pairs", "words"),
    [
        (SQUARE[:3], "3 pairs"),
        ([row[:3] for row in SQUARE], "4 numbers"),
        ([*SQUARE, [1, 2, 3, np.nan]], "4 numbers"),
        ([*SQUARE, [900, 20, 1, 1]], "Pair 5 lies outside"),
        ([*SQUARE[:3], [200, 10, 20, 0]], "on a line"),
        ([SQUARE[0]] * 4, "on a line"),
        ([*SQUARE[:2], [400, 300, 0, 30], [10, 300, 40, 30]], "exchanged"),
        ([*SQUARE, [200, 100, 2, 10], [100, 200, 9, 20]], "mistyped"),
    ],
)
def test_bad_pairs_are_explained(pairs, words):
    with pytest.raises(CalibrationError, match=words):
        calibrate_plane(pairs=pairs, size=(480, 360))


def test_a_miscounted_board_and_a_wrong_file_are_explained(board_photo, tmp_path):
    with pytest.raises(CalibrationError, match="Count its squares"):
        calibrate_plane(board_photo, board=Board(12, 9, 14))
    for content in "[]", "{", '{"width": 1}':
        (tmp_path / "other.json").write_text(content)
        with pytest.raises(CalibrationError, match="not a calibration"):
            partwise.load_calibration(tmp_path / "other.json")


@pytest.mark.parametrize("frame", ["board", "robot"])
def test_objects_and_parts_are_placed_in_millimetres(lever_model, board_photo, frame):
    pairs = pairs_at(INSIDE[:6]) if frame == "robot" else None
    plane = calibrate_plane(board_photo, board=Board(*SQUARES, 14), pairs=pairs)
    true = robot if frame == "robot" else lambda points: points - CORNER - 14 - 14j
    poses = scattered(2)
    found = lever_model.detect(CAMERA.photo(LEVER, poses), calibration=plane)
    [upright] = lever_model.detect(Camera().photo(LEVER, [(0, 0)])).objects
    middle = (complex(upright.pose.x, upright.pose.y) - 240 - 180j) / 2
    for pose in poses:
        own = nearest(found.objects, CAMERA.parts(LEVER, pose).mean())
        places = [complex(each.plane.x_mm, each.plane.y_mm) for each in (own, *own.parts)]
        wanted = true(placed([middle, *LEVER.parts.values()], pose))
        assert abs(places - wanted).max() < 0.2 * plane.mm_per_px
        heading = np.diff(true(placed([0, 1], pose)))[0]
        assert abs(np.angle(np.exp(1j * np.radians(own.plane.angle_deg)) / heading, deg=True)) < 0.1
    row = next(csv.DictReader("".join(outputs.to_csv([("a", found)], plane=True)).splitlines()))
    first = outputs.to_json(found)["objects"][0]
    assert float(row["plane_angle_deg"]) == first["plane"]["angle_deg"]
    assert float(row["y_mm"]) == first["parts"][0]["plane"]["y_mm"]
    with pytest.raises(OptionError, match="calibration is for 480×360"):
        lever_model.detect(board_photo[:300], calibration=plane)


def test_labels_from_pixels_centres_give_the_same_millimetres_on_a_board(lever_model, board_photo):
    plane = calibrate_plane(board_photo, board=Board(*SQUARES, 14))
    [detector] = lever_model.recogniser.detectors
    shifted = replace(detector, template=replace(detector.template, label_shift=-0.5))
    other = replace(lever_model, recogniser=replace(lever_model.recogniser, detectors=(shifted,)))
    usual, own = (
        model.detect(CAMERA.photo(LEVER, [(0, 70)]), calibration=plane).objects[0].parts[0]
        for model in (lever_model, other)
    )
    assert (own.x, own.plane.x_mm) == pytest.approx((usual.x - 0.5, usual.plane.x_mm), abs=1e-3)


def test_a_region_finds_only_its_own_objects_and_searches_less(lever_model, monkeypatch):
    camera, work = Camera(size=(1600, 1200)), []
    photo = camera.photo(LEVER, [(-300, 30), (-10, 120), (60 + 5j, 0), (300j - 100, 0)])

    def counted(*given, tiles=Canvas.tiles, **named):
        for tile in tiles(*given, **named):
            work[-1] += tile.width * tile.height
            yield tile

    monkeypatch.setattr(Canvas, "tiles", counted)

    def places(region):
        work.append(0)
        found = lever_model.detect(photo, region=region, object_size=(100, 140))
        return sorted(each.parts[0].x for each in found.objects)

    everything = places(None)
    assert places((770, 560, 100, 100)) == pytest.approx(everything[-2:-1], abs=0.05)
    assert 0 < work[1] < work[0] / 10
    assert places((-50, -50, 5000, 5000)) == everything
    for region in (1, 2, 3), (0, 0, 0, 9), (0, 0, np.nan, 9), (1600, 0, 9, 9):
        with pytest.raises(OptionError, match="region"):
            places(region)


def test_a_pose_in_3d_allows_for_distortion(lever_model):
    solid, lens = np.random.default_rng(0).uniform(-40, 40, (6, 3)), (-0.3, 0.1, 0, 0)
    shift, camera = np.array([150.0, 100, 400]), tuple(CAMERA.matrix.ravel())
    pixels = cv2.projectPoints(solid, np.zeros(3), shift, CAMERA.matrix, np.array(lens))[0][:, 0]
    exact, naive = (solve_pose(solid, pixels, np.ones(6), camera, each).pose for each in (lens, ()))
    assert exact.translation_mm == pytest.approx(shift, abs=0.01)
    assert naive.translation_mm[2] > 420
    photo = CAMERA.photo(LEVER, [])
    for asked in {"distortion": lens}, {"distortion": lens[:3], "camera_matrix": camera}:
        with pytest.raises(OptionError, match="distortion"):
            lever_model.detect(photo, **asked)
