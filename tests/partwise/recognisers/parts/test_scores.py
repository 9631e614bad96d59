"""Scores after the looks: between overlapping boxes, and between classes."""

from dataclasses import replace

import numpy as np
import pytest

from partwise.data.demo import demo_scene
from partwise.geometry.shapes import BOX_GRID, ShapeModel
from partwise.recognisers.parts.duplicates import Suppression
from partwise.recognisers.parts.score_calibration import ClassScores, class_gains

BOXES = ShapeModel(0, BOX_GRID, False, False, 15.0, 50.0, np.zeros(10))


@pytest.mark.parametrize(
    ("other", "score", "left"),
    [
        ((2, 0, 100, 40), 0.5, [0.6]),  # the same box
        ((0, 12, 100, 40), 0.5, [0.6, 0.225]),  # overlapping
        ((30, 0, 30, 30), 0.5, [0.6, 0.225]),  # a piece
        ((30, 0, 30, 30), 0.7, [0.315, 0.6]),  # a piece that scores a little higher
        ((0, 36, 100, 40), 0.5, [0.6, 0.5]),  # a neighbour
    ],
)
def test_a_second_reading_of_a_box_ranks_low(other, score, left):
    x, y, width, height = np.array([(0, 0, 100, 40), other], float).T[..., None]
    landmarks = x + width * BOX_GRID.real + 1j * (y + height * BOX_GRID.imag)
    scores, searched, suppression = np.array([0.6, score]), np.arange(9), Suppression()
    kept = suppression.objects(BOXES, searched, landmarks, scores)
    shares = suppression.shares(BOXES, searched, landmarks[kept], scores[kept])
    np.testing.assert_allclose(scores[kept] * shares, left)


def test_gains_bring_the_classes_boundaries_together():
    def scaled(factor):
        right, wrong = np.linspace(0.45, 0.7, 30), np.linspace(0.2, 0.5, 30)
        return ClassScores(factor * right, factor * wrong, right[:0], wrong[:0])

    gains = class_gains([scaled(0.7), scaled(1), scaled(1.3)])
    np.testing.assert_allclose(np.multiply(gains, [0.7, 1, 1.3]), gains[1], rtol=1e-3)
    assert np.prod(gains) == pytest.approx(1)


@pytest.mark.parametrize("gains", [(1.4, 0.7), (0.7, 1.4)])
def test_a_threshold_only_cuts_the_list_whatever_the_gains(demo_model, gains):
    model = replace(demo_model, recogniser=replace(demo_model.recogniser, gains=gains))
    photo = demo_scene(3, objects=3).read()
    everything = model.detect(photo, min_confidence=0).objects
    assert everything != demo_model.detect(photo, min_confidence=0).objects
    for least in (each.confidence * 0.99 for each in everything[:3]):
        found = [each.box.xywh for each in model.detect(photo, min_confidence=least).objects]
        wanted = [each.box.xywh for each in everything if each.confidence >= least]
        np.testing.assert_allclose(found, wanted, atol=0.05)
