from dataclasses import replace

import numpy as np
import pytest

from partwise.data.demo import Plant, demo_scene
from partwise.data.images import open_picture
from partwise.recognisers.framework.canvas import Canvas
from partwise.recognisers.parts.detector import Instances
from partwise.recognisers.parts.second_look import SecondLook


@pytest.mark.parametrize(
    ("looks", "turn_rad", "taken"), [(1, 0, 1), (3, 0, 1), (1, 0.35, 2), (3, 0.35, 3)]
)
def test_only_a_look_that_moves_the_frame_is_repeated(
    demo_model, monkeypatch, looks, turn_rad, taken
):
    scene = demo_scene(1, objects=[Plant("valve", 320, 240, 30)], clutter=0)
    detector = replace(demo_model.recogniser.detectors[0], looks=looks)
    true = scene.labels[0].parts_xy @ [1, 1j]
    own = np.pad(true, (0, len(detector.shape.mean) - len(true)))
    centres, axes = detector.shape.frames(own[None])
    guess = centres[:, None] + axes[:, None] * np.exp(1j * turn_rad) * detector.shape.mean
    ones = np.ones((1, len(true)))
    candidate = Instances(np.zeros((1, 2), int), np.ones(1), guess, ones, ones)

    calls, look = [], SecondLook.__call__
    monkeypatch.setattr(SecondLook, "__call__", lambda *given: calls.append(1) or look(*given))
    canvas = Canvas(open_picture(scene.read()), 1)
    found = detector.examine(demo_model.recogniser.basis, canvas, candidate, 0)
    assert len(calls) == taken
    assert abs(found.landmarks[0, : len(true)] - true).max() < 0.05 * abs(axes[0])
