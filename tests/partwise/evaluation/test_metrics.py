import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from partwise.data import Label, ObjectClass, Photo
from partwise.evaluation.calibration import fit_calibration
from partwise.evaluation.folds import fold_of
from partwise.evaluation.metrics import evaluate
from partwise.results import Box, Detections, FoundObject, PlacedPart, Pose

KIND = ObjectClass("thing", ("a", "b", "c"))


def found(label, confidence, shift):
    parts = tuple(
        PlacedPart(n, *xy, 1, True) for n, xy in zip("abc", label.parts_xy + shift, strict=True)
    )
    box = Box(*(label.box_xywh[:2] + shift[0]), *label.box_xywh[2:])
    return FoundObject(0, "thing", confidence, box, Pose(0, 0, 0, 1), parts)


def random_pair(rng, name):
    labels = []
    for _ in range(rng.integers(4)):
        corner, size, ignored = rng.uniform(0, 200, 2), rng.uniform(40, 90, 2), rng.random() < 0.2
        visibility = rng.integers(3, size=3) * (not ignored)
        labels.append(
            Label(
                "thing", (*corner, *size), corner + size * rng.random((3, 2)), visibility, ignored
            )
        )
    objects = [
        found(label, rng.random(), rng.normal(0, rng.choice([1, 4, 25]), (3, 2)))
        for label in labels
        for _ in range(rng.integers(3))
    ]
    objects.sort(key=lambda item: -item.confidence)
    return Photo(name, 300, 300, bytes, tuple(labels)), Detections(300, 300, tuple(objects))


def coco_figure(pairs, kind):
    truth = COCO()
    rows = [(n, label) for n, (photo, _) in enumerate(pairs) for label in photo.labels]
    truth.dataset = {
        "info": {},
        "images": [{"id": n} for n in range(len(pairs))],
        "categories": [{"id": 1}],
        "annotations": [
            {
                "id": number,
                "image_id": n,
                "category_id": 1,
                "bbox": list(a.box_xywh),
                "area": a.box_xywh[2] * a.box_xywh[3],
                "iscrowd": int(a.ignored),
                "keypoints": np.c_[a.parts_xy, a.visibility].ravel().tolist(),
                "num_keypoints": np.count_nonzero(a.visibility),
            }
            for number, (n, a) in enumerate(rows, start=1)
        ],
    }
    truth.createIndex()
    results = [
        {
            "image_id": n,
            "category_id": 1,
            "score": item.confidence,
            "bbox": list(item.box.xywh),
            "keypoints": [value for part in item.parts for value in (part.x, part.y, 1)],
        }
        for n, (_, detections) in enumerate(pairs)
        for item in detections.objects
    ]
    run = COCOeval(truth, truth.loadRes(results), kind)
    run.params.kpt_oks_sigmas = np.full(3, 0.05)
    run.evaluate(), run.accumulate(), run.summarize()
    return run.stats[1 if kind == "bbox" else 0]


@pytest.mark.parametrize("seed", range(6))
def test_agrees_with_pycocotools(seed):
    rng = np.random.default_rng(seed)
    pairs = [random_pair(rng, str(n)) for n in range(30)]
    result = evaluate(pairs, [KIND], 0.5)
    assert result.box_ap50 == pytest.approx(coco_figure(pairs, "bbox"), abs=1e-6)
    assert result.keypoint_ap == pytest.approx(coco_figure(pairs, "keypoints"), abs=1e-6)


def test_counts_errors_and_worst_photos():
    label = Label(
        "thing", (0, 0, 100, 50), np.array([[10.0, 10], [50, 20], [90, 40]]), np.array([2, 2, 0])
    )
    slipped = np.array([[0, 0], [30, 0], [999, 0]])
    results = {
        "right": [found(label, 0.9, 0 * slipped)],
        "slipped": [found(label, 0.9, slipped)],
        "unsure": [found(label, 0.2, 0 * slipped)],
        "twice": [found(label, 0.9, 0 * slipped)] * 2,
    }
    pairs = [
        (Photo(n, 99, 99, bytes, (label,)), Detections(99, 99, tuple(o)))
        for n, o in results.items()
    ]
    result = evaluate(pairs, [KIND], 0.5)
    assert (result.found, result.missed, result.false_alarms, result.pck) == (3, 1, 1, 7 / 8)
    assert (result.worst_photos[0].name, result.worst_photos[0].worst_part) == ("slipped", "b")
    assert [(p.labelled, p.error_px) for p in result.classes[0].parts] == [
        (4, 0),
        (4, 0),
        (0, None),
    ]


def test_nothing_to_score():
    result = evaluate([(Photo("a", 9, 9, bytes), Detections(9, 9))], [KIND], 0.5)
    assert (result.f1, result.keypoint_ap, result.curve) == (0, None, ())


def test_calibration_recovers_true_probabilities():
    rng = np.random.default_rng(0)
    scores = rng.uniform(0, 1, 20_000)
    right = rng.random(len(scores)) < 1 / (1 + np.exp(-(12 * scores - 4)))
    fitted = fit_calibration(scores[right], scores[~right])
    assert (fitted.slope, fitted.intercept) == pytest.approx((12, -4), rel=0.05)
    assert fitted.score(fitted.probability(0.3)) == pytest.approx(0.3)


@pytest.mark.parametrize(
    ("right", "wrong"), [([], []), ([0.7], []), ([], [0.1]), ([0.5], [0.5]), ([0], [1])]
)
def test_calibration_always_rises(right, wrong):
    fitted = fit_calibration(np.array(right), np.array(wrong))
    assert 0 <= fitted.probability(0.1) < fitted.probability(0.9) <= 1


def test_folds_are_runs_within_each_class():
    def photo(name):
        labels = (Label(name, (0, 0, 1, 1), np.zeros((0, 2)), np.zeros(0, int)),) if name else ()
        return Photo("", 1, 1, bytes, labels)

    folds = fold_of([photo(name) for name in ["a"] * 6 + ["b"] * 3 + [""] * 3])
    assert folds.tolist() == [0, 0, 1, 1, 2, 2, 0, 1, 2, 0, 1, 2]
