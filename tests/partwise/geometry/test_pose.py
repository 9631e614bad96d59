import cv2
import numpy as np
import pytest

from partwise.geometry.pose import RIGHT_POSE, Camera, PoseCalibration, pose_error, solve_pose
from partwise.results import Pose3D

CAMERA = (600.0, 0, 320, 0, 600.0, 240, 0, 0, 1)


def posed(seed):
    """A solid's (10, 3) parts, its pose, and where the camera sees them."""
    rng = np.random.default_rng(seed)
    solid, turn, shift = rng.uniform(-80, 80, (10, 3)), rng.normal(size=3), (30.0, -20.0, 900.0)
    true_xy = cv2.projectPoints(solid, turn, shift, np.reshape(CAMERA, (3, 3)), None)[0][:, 0]
    return solid, Pose3D(tuple(cv2.Rodrigues(turn)[0].ravel()), shift, 0.0), true_xy


def fit_with_noise(seed, noise_px):
    solid, _, true_xy = posed(seed)
    seen = true_xy + np.random.default_rng(seed).normal(0, noise_px, true_xy.shape)
    return solve_pose(solid, seen, np.full(10, noise_px), CAMERA)


@pytest.mark.parametrize("seed", range(10))
def test_a_pose_outvotes_a_wrong_part_and_ignores_a_doubtful_one(seed):
    solid, true, true_xy = posed(seed)
    seen, spreads = true_xy.copy(), np.ones(10)
    seen[:2] += [[25, 0], [0, 20]]
    spreads[1] = 30
    fit = solve_pose(solid, seen, spreads, CAMERA)
    np.testing.assert_allclose(fit.projected_xy, true_xy, atol=0.7)
    np.testing.assert_allclose(fit.pose.rotation, true.rotation, atol=0.02)
    np.testing.assert_allclose(fit.pose.translation_mm, true.translation_mm, atol=10)


@pytest.mark.parametrize("noise_px", [0.3, 1, 3])
def test_the_propagated_error_is_near_the_true_one(noise_px):
    ratios = []
    for seed in range(30):
        (solid, true, _), fit = posed(seed), fit_with_noise(seed, noise_px)
        ratios.append(pose_error(solid, fit.pose, true) / fit.span_mm / fit.propagated_error)
    assert 1 / 3 < np.median(ratios) < 1.5


def test_confidence_falls_and_the_expected_error_grows_with_the_parts_errors():
    calibration = PoseCalibration(slope=1, intercept=0, spread=0.5)
    fits = [fit_with_noise(0, noise_px) for noise_px in (0.3, 1, 3, 9)]
    poses = [calibration.apply(fit, 100)[0] for fit in fits]
    assert (np.diff([pose.confidence for pose in poses]) < 0).all()
    assert (np.diff([pose.error_mm for pose in poses]) > 0).all()
    assert poses[0].confidence > 0.95 and poses[-1].confidence < 0.05
    assert poses[0].error_mm < RIGHT_POSE * fits[0].span_mm < poses[-1].error_mm


@pytest.mark.parametrize(
    ("calibration", "size_px", "moved"),
    [
        (PoseCalibration(1, 0, 0.5), 100, True),
        (PoseCalibration(1, 4, 0.5), 100, False),  # held-out poses were far off
        (PoseCalibration(1, 0, 0), 100, False),  # there were none
        (PoseCalibration(1, 0, 0.5), 4, False),  # the parts don't fit the solid
    ],
)
def test_only_a_trusted_pose_moves_the_parts(calibration, size_px, moved):
    fit = fit_with_noise(0, 0.3)
    pose, parts_xy = calibration.apply(fit, size_px)
    assert abs(fit.projected_xy - fit.parts_xy).max() > 0.1
    np.testing.assert_array_equal(parts_xy, fit.projected_xy if moved else fit.parts_xy)
    assert (pose.confidence is None) == (pose.error_mm is None) == (calibration.spread == 0)


@pytest.mark.parametrize("solid", [np.eye(3), np.zeros((5, 3)), np.outer(range(5), [1.0, 0, 0])])
def test_parts_that_fix_no_pose(solid):
    assert solve_pose(solid, solid[:, :2].copy(), np.ones(len(solid)), CAMERA) is None


def test_a_camera_follows_the_resolution_but_not_a_crop():
    camera = Camera(CAMERA, 640, 480)
    assert camera.matrix_for(1280, 960) == (1200, 0, 640, 0, 1200, 480, 0, 0, 1)
    assert camera.matrix_for(640, 360) is None
