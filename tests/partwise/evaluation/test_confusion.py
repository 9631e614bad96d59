import numpy as np
from pydantic import TypeAdapter

from partwise.data import Label, ObjectClass, Photo
from partwise.evaluation.metrics import Confusion, Evaluation, evaluate
from partwise.results import Box, Detections, FoundObject, Pose

CLASSES = [ObjectClass(name, ()) for name in ("nut", "bolt", "washer")]


def scene(name, labelled, candidates):
    """Labels are (class, x, ignored) and candidates (class, x, confidence), in boxes of 10."""
    labels = tuple(
        Label(kind, (x, 0, 10, 10), np.zeros((0, 2)), np.zeros(0, int), ignored)
        for kind, x, ignored in labelled
    )
    objects = tuple(
        FoundObject(rank, kind, confidence, Box(x, 0, 10, 10), Pose(0, 0, 0, 1))
        for rank, (kind, x, confidence) in enumerate(candidates)
    )
    return Photo(name, 99, 99, bytes, labels), Detections(99, 99, objects)


def test_each_label_counts_under_its_best_candidates_class():
    scenes = [
        scene("unsure", [("nut", 0, False)], [("bolt", 0, 0.2), ("nut", 0, 0.1)]),
        scene("sure", [("nut", 0, False)], [("bolt", 0, 0.9), ("nut", 0, 0.8)]),
        scene("both", [("nut", 0, False), ("bolt", 0, False)], [("bolt", 0, 1), ("nut", 0, 0.9)]),
        scene("elsewhere", [("washer", 0, False)], [("nut", 50, 0.9)]),
        scene("ignored", [("washer", 0, True), ("unknown", 30, False)], [("nut", 30, 0.9)]),
        scene("nothing", [], []),
    ]
    assert evaluate(scenes, CLASSES, 0.5).confusion == (
        Confusion("nut", "bolt", 2, ("unsure", "sure")),
        Confusion("nut", "nut", 1, ("both",)),
        Confusion("bolt", "bolt", 1, ("both",)),
    )


def test_an_evaluation_that_was_stored_without_the_counts_opens():
    json = TypeAdapter(Evaluation)
    scores = evaluate([scene("a", [("nut", 0, False)], [("nut", 0, 0.9)])], CLASSES, 0.5)
    opened = json.validate_json(json.dump_json(scores, exclude={"confusion"}))
    assert (opened.found, opened.confusion) == (1, ())
