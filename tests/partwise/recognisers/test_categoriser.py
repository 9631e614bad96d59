import subprocess
import sys
from dataclasses import replace
from typing import get_args

import cv2
import numpy as np
import pytest

import partwise
from partwise.errors import TooFewExamplesError
from partwise.experiments import run_experiment
from partwise.options import Method, TrainOptions
from partwise.recognisers.categoriser.regions import Segmenter
from partwise.training import check_trainable

SHAPES = ("cross", "disc", "square")


def draw(shape, seed):
    """A noisy photo of some size, with the shape left of its middle."""
    rng = np.random.default_rng([seed, *shape.encode()])
    image = rng.normal(90, 4, (100, 140, 3)).astype(np.uint8)
    (x, y), colour = rng.integers(46, 55, 2).tolist(), rng.integers(170, 255, 3).tolist()
    if shape == "cross":
        cv2.drawMarker(image, (x, y), colour, cv2.MARKER_TILTED_CROSS, 60, 7)
    elif shape == "disc":
        cv2.circle(image, (x, y), 30, colour, -1)
    elif shape == "square":
        cv2.rectangle(image, (x - 28, y - 28), (x + 28, y + 28), colour, -1)
    return cv2.resize(image, None, fx=(zoom := rng.uniform(0.8, 2)), fy=zoom)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("shapes")
    for shape in SHAPES:
        (root / shape).mkdir()
        for seed in range(6):
            cv2.imwrite(str(root / shape / f"{seed}.png"), draw(shape, seed)[..., ::-1])
    return root


@pytest.fixture(scope="module")
def dataset(folder):
    return partwise.load_dataset(folder, folders_as_classes=True)


@pytest.fixture(scope="module")
def model(dataset):
    return train(dataset)


def train(dataset, **options):
    return partwise.train(dataset, **{"kind": "categoriser", "basis": "gradients"} | options)


@pytest.mark.parametrize(
    "options",
    [
        *({"method": method} for method in get_args(Method)),
        {"subcategories": True},
        {"subcategories": True, "method": "exemplar_em"},
        {"basis": ["eigen", "colour"], "radial": True},
    ],
    ids=str,
)
def test_names_new_photos_after_saving_and_loading(dataset, options):
    trained = train(dataset, **options)
    loaded = partwise.load_model(trained.to_bytes())
    for shape in SHAPES:
        photo = draw(shape, 99)
        named = loaded.classify(photo)
        assert named == trained.classify(photo)
        assert named.classes[0].class_name == shape
        assert sum(each.confidence for each in named.classes) == pytest.approx(1)
        assert bool(named.neighbours) == ("exemplar" in options.get("method", ""))
    maps = loaded.heat_maps(photo)
    assert [name for name, _ in maps] == list(SHAPES)
    assert all(each.min() >= 0 and each.max() <= 1 for each in maps.values())


def test_a_training_photo_is_its_own_nearest_neighbour(dataset):
    photo = dataset.photos[8]
    neighbours = train(dataset, method="exemplar").classify(photo.read()).neighbours
    assert (neighbours[0].photo, neighbours[0].class_name) == (photo.name, "disc")
    assert neighbours[0].distance < 0.01 < neighbours[1].distance <= neighbours[2].distance


def test_detects_the_class_with_the_photo_as_its_box(model):
    photo = draw("disc", 99)
    [found] = model.detect(photo).objects
    assert (found.class_name, found.box.xywh) == ("disc", (0, 0, *photo.shape[1::-1]))
    assert len(model.detect(photo, min_confidence=0).objects) == 3


def test_heat_map_peaks_on_the_shape(model):
    heat = model.heat_maps(draw("cross", 99))["cross", "evidence"]
    row, column = np.unravel_index(heat.argmax(), heat.shape)
    assert 2 <= row <= 5 and 1 <= column <= 4


def test_heat_maps_segment_the_photo_once(dataset, monkeypatch):
    model, calls, segment = train(dataset, subcategories=True), [], Segmenter.segment
    monkeypatch.setattr(Segmenter, "segment", lambda *args: calls.append(1) or segment(*args))
    assert max(each.max() for each in model.heat_maps(draw("cross", 99)).values()) == 1
    assert len(calls) == 1


def test_a_photo_is_judged_by_the_classes_that_it_shows(dataset, model):
    photo = dataset.photos[0]
    small = replace(photo.labels[0], box_xywh=(5, 5, 9, 9))
    ignored = [replace(small, class_name=name, ignored=True) for name in ("cross", "disc")]
    labels = model.as_judged(replace(photo, labels=(*ignored, small, small))).labels
    assert [(each.class_name, each.ignored) for each in labels] == [
        ("cross", False),
        ("disc", True),
    ]
    assert {each.box_xywh for each in labels} == {(0, 0, photo.width, photo.height)}


@pytest.mark.parametrize("size", [(1, 1), (3, 2000), (2000, 3)])
def test_takes_a_photo_of_any_shape(model, size):
    named = model.classify(np.zeros((*size, 3), np.uint8))
    assert (named.height, named.width, len(named.classes)) == (*size, 3)


def test_the_same_seed_gives_the_same_model(dataset):
    first, second = (train(dataset, subcategories=True, method="forest", seed=5) for _ in range(2))
    assert first.to_bytes() == second.to_bytes()


def test_auto_takes_the_basis_with_the_best_held_out_accuracy(dataset):
    shares = []
    details = train(
        dataset, basis="auto", progress=lambda _, share: shares.append(share)
    ).report.details
    tried = details["held_out_accuracy_by_basis"]
    assert len(tried) > 1 and tried["+".join(details["basis"])] == max(tried.values())
    assert shares == sorted(shares)


def test_held_out_photos_are_not_seen_by_the_fit(dataset):
    labels = [replace(p.labels[0], class_name=SHAPES[i % 3]) for i, p in enumerate(dataset.photos)]
    photos = [replace(p, labels=(label,)) for p, label in zip(dataset.photos, labels, strict=True)]
    assert train(replace(dataset, photos=photos)).report.details["held_out_accuracy"] < 0.6


def test_photos_with_boxes_clutter_or_several_classes(dataset):
    boxed = [
        replace(p, labels=(replace(p.labels[0], box_xywh=(5, 5, 9, 9)),)) for p in dataset.photos
    ]
    blank = cv2.imencode(".png", draw("nothing", 0))[1].tobytes()
    clutter = replace(boxed[0], labels=(), read=lambda: blank)
    both = replace(boxed[0], labels=boxed[0].labels + boxed[6].labels)
    report = train(replace(dataset, photos=(*boxed, clutter, both))).report
    assert report.held_out.f1 > 0.9
    assert (report.details["photos_used"], report.details["photos_with_several_classes"]) == (18, 1)
    with pytest.raises(TooFewExamplesError, match="'cross' has 2"):
        few = replace(dataset, photos=(both, *boxed[4:]))
        check_trainable(few, TrainOptions(kind="categoriser"))


def test_classifying_loads_no_heavy_library(model, tmp_path):
    model.save(tmp_path / "model")
    program = (
        "import sys, partwise; partwise.load_model(sys.argv[1]);"
        "assert not {'sklearn', 'scipy', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path / "model"], check=True)


def test_experiment_splits_each_class_in_half(folder, tmp_path):
    table = run_experiment("categoriser", tmp_path, data=folder, quick=True)
    assert [row["method"] for row in table.records()] == ["svm", "exemplar", "plain neighbours"]
    assert all(row["accuracy"] > 0.8 for row in table.records())
    assert "train (9), and the rest test (9)" in table.note


def test_default_names_real_photos(shared):
    whole = partwise.load_dataset(shared / "data" / "caltech101_20", folders_as_classes=True)
    first, last = (
        [photo for photo in whole.photos if photo.name.endswith(tuple(f"{n:04}.jpg" for n in run))]
        for run in (range(1, 6), (29, 30))
    )
    trained = partwise.train(replace(whole, photos=tuple(first)), kind="categoriser")
    named = [trained.classify(photo.read()).classes[0].class_name for photo in last]
    assert np.mean(np.array(named) == [photo.labels[0].class_name for photo in last]) >= 0.9
