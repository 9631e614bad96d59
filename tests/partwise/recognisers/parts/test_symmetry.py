"""Classes that look the same after a part of a turn."""

import numpy as np
from tests.partwise.gauging.bench import NUT, Camera, nearest, parts_of, scattered

import partwise
from partwise.geometry.symmetry import namings, turn_of

CAMERA = Camera()


def test_parts_allow_the_orders_that_divide_their_own():
    flange = np.array([0, *np.exp(2j * np.pi * np.arange(6) / 6)]) + 3
    assert [order for order in range(2, 13) if turn_of(flange, order)] == [2, 3, 6]
    assert namings(turn_of(flange, 2), 7).tolist() == [[*range(7)], [0, 4, 5, 6, 1, 2, 3]]


def test_a_hex_nut_is_scored_and_reported_modulo_a_sixth_of_a_turn(small_recipes):
    model = partwise.train(CAMERA.dataset(NUT, [scattered(seed)[:3] for seed in range(4)]))
    model, [learned] = partwise.load_model(model.to_bytes()), model.report.details["classes"]
    assert (learned["symmetry"], learned["refined"]) == (6, True)
    assert "the same every 60°" in model.report.coverage[0]
    assert model.report.held_out.keypoint_ap > 0.95
    poses, offsets = scattered(9), []
    objects = model.detect(CAMERA.photo(NUT, poses)).objects
    assert len(objects) == 4
    for centre, angle_deg in poses:
        found = nearest(objects, CAMERA.project(centre))
        assert abs(complex(found.pose.x, found.pose.y) - CAMERA.project(centre)) < 0.1
        assert abs(found.pose.angle_deg) <= 30
        assert all(part.seen and part.confidence > 0.8 for part in found.parts)
        wanted = CAMERA.parts(NUT, (centre, angle_deg))
        assert min(abs(np.roll(wanted, turn) - parts_of(found)).max() for turn in range(6)) < 0.2
        offsets.append(np.exp(6j * np.radians(found.pose.angle_deg - angle_deg)))
    assert np.ptp(np.angle(offsets / offsets[0], deg=True)) / 6 < 0.15
