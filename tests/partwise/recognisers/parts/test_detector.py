from dataclasses import replace

import numpy as np
import pytest

from partwise.data.demo import Plant, demo_scene
from partwise.data.images import open_picture
from partwise.recognisers.framework.canvas import Canvas
from partwise.recognisers.parts.detector import Instances, Scoring
from partwise.recognisers.parts.second_look import SecondLook, part_cues


@pytest.mark.parametrize(
    ("repeats", "turn_rad", "taken"), [(1, 0, 1), (2, 0, 1), (1, 0.35, 2), (2, 0.35, 3)]
)
def test_only_a_look_that_moves_the_frame_is_repeated(
    demo_model, monkeypatch, repeats, turn_rad, taken
):
    scene = demo_scene(1, objects=[Plant("valve", 320, 240, 30)], clutter=0)
    detector = replace(demo_model.recogniser.detectors[0], scoring=Scoring(repeats=repeats))
    true = scene.labels[0].parts_xy @ [1, 1j]
    own = np.pad(true, (0, len(detector.shape.mean) - len(true)))
    frames = detector.shape.frames(own[None])
    guess = frames.to_photo(np.exp(1j * turn_rad) * detector.shape.mean[None])
    ones = np.ones((1, len(true)))
    cues = part_cues(ones, ones, 0 * ones, 0 * ones)
    candidate = Instances(np.zeros((1, 2), int), np.ones(1), guess, cues, ones, np.zeros(1))

    calls, look = [], SecondLook.__call__
    monkeypatch.setattr(SecondLook, "__call__", lambda *given: calls.append(1) or look(*given))
    canvas = Canvas(open_picture(scene.read()), 1)
    found = detector.examine(demo_model.recogniser.basis, canvas, candidate, 0)
    assert len(calls) == taken
    assert abs(found.landmarks[0, : len(true)] - true).max() < 0.05 * abs(frames.axes[0])
