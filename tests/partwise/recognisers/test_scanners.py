"""The sliding window and the Hough forest, on drawn things in drawn clutter."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import partwise
from partwise import bundle, limits
from partwise.data.clutter import clutter_scene
from partwise.data.dataset import Dataset, Label, ObjectClass, Photo
from partwise.data.images import open_picture
from partwise.errors import BundleError, LimitError, OptionError
from partwise.geometry.boxes import overlap
from partwise.recognisers.base import Query
from partwise.recognisers.hough_forest import loops
from partwise.recognisers.scanning.window import fit_window

CLASSES = (ObjectClass("truck"), ObjectClass("die"))
SHAPES = {"truck": np.array([1.0, 0.5]), "die": np.array([0.75, 0.75])}
LENGTH = 28


def sprite(name):
    if name == "truck":
        image = np.full((50, 100, 3), 225, np.uint8)
        cv2.rectangle(image, (6, 6), (60, 30), (200, 30, 30), -1)
        cv2.rectangle(image, (70, 12), (92, 30), (30, 30, 160), -1)
        dots, radius = [(22, 38), (78, 38)], 10
    else:
        image = np.full((75, 75, 3), 235, np.uint8)
        dots, radius = [(18, 18), (57, 18), (37, 37), (18, 57), (57, 57)], 8
    for dot in dots:
        cv2.circle(image, dot, radius, (10, 10, 10), -1)
    return image


def label(name, box, ignored=False):
    return Label(name, tuple(box), np.zeros((0, 2)), np.zeros(0, int), ignored)


def scene(seed, plants, size=(160, 120)):
    """Pixels and labels, from (class, x, y, scale) of each thing's corner."""
    pixels, labels = clutter_scene(np.random.default_rng(seed), *size), []
    for name, x, y, scale in plants:
        width, height = np.rint(SHAPES[name] * LENGTH * scale).astype(int).tolist()
        thing = cv2.resize(sprite(name), (width, height), interpolation=cv2.INTER_AREA)
        pixels[y : y + height, x : x + width] = thing
        labels.append(label(name, (x, y, width, height)))
    return pixels, labels


def photo(name, pixels, labels):
    content = cv2.imencode(".png", pixels[..., ::-1])[1].tobytes()
    return Photo(f"{name}.png", *pixels.shape[1::-1], lambda: content, tuple(labels))


def scenes_dataset():
    rng, photos = np.random.default_rng(0), []
    for seed in range(12):
        plants = [
            (name, left + rng.integers(40), rng.integers(50), rng.uniform(0.9, 1.2))
            for name, left in zip(SHAPES, (2, 82), strict=True)
        ]
        # A row of trucks that nobody boxed one by one: as clutter, they would spoil the model.
        crowd = [("truck", x, 95, 1) for x in range(4, 130, 31)]
        pixels, labels = scene(seed, plants + crowd)
        photos.append(photo(seed, pixels, [*labels[:2], label("truck", (0, 85, 160, 35), True)]))
    return Dataset(CLASSES, tuple(photos))


def crops_dataset():
    """Whole images as positives, and images without labels as negatives."""
    photos = []
    for seed in range(12):
        pixels, _ = scene(seed, [("truck", 1, 1, 1)] if seed < 6 else [], size=(30, 16))
        photos.append(photo(seed, pixels, [label("truck", (0, 0, 30, 16))] if seed < 6 else []))
    return Dataset(CLASSES[:1], tuple(photos))


def assert_finds(model, pixels, labels, **query):
    objects = model.detect(pixels, **query).objects
    assert sorted(item.class_name for item in objects) == sorted(a.class_name for a in labels)
    found, wanted = [item.box.xywh for item in objects], [a.box_xywh for a in labels]
    assert (overlap(np.array(found), np.array(wanted)).max(axis=0, initial=0) > 0.6).all()


@pytest.fixture(scope="module")
def window():
    return partwise.train(scenes_dataset(), kind="sliding_window", basis="gradients")


@pytest.fixture(scope="module")
def forest():
    return partwise.train(scenes_dataset(), kind="hough_forest", basis="gradients")


@pytest.fixture(params=["window", "forest"])
def model(request):
    return request.getfixturevalue(request.param)


BOTH = [("truck", 20, 70, 1.1), ("die", 100, 25, 1.0)]


@pytest.mark.parametrize(
    "plants",
    [
        BOTH,
        [],
        [("truck", 0, 0, 1), ("die", 139, 99, 1)],
        [("truck", 40, 50, 1), ("truck", 69, 50, 1), ("truck", 50, 66, 1)],
    ],
    ids=["apart", "none", "in the corners", "side by side"],
)
def test_finds_what_is_planted(model, plants):
    assert_finds(model, *scene(100, plants))


@pytest.mark.parametrize("size", [(1, 1), (500, 3), (160, 120)])
def test_a_flat_image_of_any_size_holds_nothing(model, size):
    flat = np.full((*size[::-1], 3), 128, np.uint8)
    assert not model.detect(flat).objects
    assert all(heat.max() < 0.5 for heat in model.heat_maps(flat).values())


def test_a_region_has_the_objects_whose_middles_lie_in_it(model):
    plants = [("truck", 20, 70, 1.1), ("die", 300, 225, 1.0), ("truck", 330, 230, 1)]
    pixels, labels = scene(100, plants, size=(400, 300))
    sizes = {"object_size": (20, 34)}
    assert_finds(model, pixels, labels[1:2], region=(308, 233, 6, 6), **sizes)
    assert_finds(model, pixels, labels[1:], region=(290, 200, 500, 500), **sizes)
    assert_finds(model, pixels, [], region=(0, 0, 25, 120), **sizes)
    with pytest.raises(OptionError, match="outside this photo"):
        model.detect(pixels, region=(400, 0, 9, 9))


def test_the_report_comes_from_held_out_photos(model):
    assert model.report.held_out.photos == 12
    assert model.report.held_out.f1 > 0.9


def test_another_size_of_photo_is_read_both_ways(model):
    enlarged = [(name, 3 * x, 3 * y, 3 * scale) for name, x, y, scale in BOTH]
    assert_finds(model, *scene(101, enlarged, size=(480, 360)))
    assert_finds(model, *scene(101, BOTH, size=(480, 360)))
    mixed = [*BOTH, ("truck", 300, 250, 3)]
    assert_finds(model, *scene(101, mixed, size=(480, 360)))


def test_object_size_settles_the_size(model):
    pixels, labels = scene(102, [("truck", 30, 40, 3)])
    assert_finds(model, pixels, labels, object_size=(70, 100))


@pytest.mark.parametrize("size", [(1e5, 1e6), (2, 9)])
def test_a_size_that_cant_be_searched_is_refused(model, size):
    with pytest.raises(OptionError, match="object_size"):
        model.detect(scene(102, [])[0], object_size=size)


def test_a_crowd_is_counted_and_the_reply_says_when_it_is_cut(window, monkeypatch):
    plants = [("die", x, y, 1) for x in range(5, 700, 30) for y in range(5, 700, 30)]
    pixels, _ = scene(108, plants, (730, 730))
    found = window.detect(pixels, object_size=(18, 26))
    assert (len(found.objects), found.truncated) == (len(plants), False)
    monkeypatch.setattr(limits, "MAX_OBJECTS_PER_PHOTO", 500)
    found = window.detect(pixels, object_size=(18, 26))
    assert (len(found.objects), found.truncated) == (500, True)


def test_an_object_where_tiles_meet_is_found_once(model):
    pixels, labels = scene(103, [("truck", x, 15, 1) for x in range(300, 460, 32)], (800, 50))
    assert (
        len(list(model.recogniser.search.tiles(open_picture(pixels), Query(object_size=(28, 28)))))
        > 1
    )
    assert_finds(model, pixels, labels, object_size=(28, 28))


def test_a_hopeless_search_is_refused_at_once(model):
    huge = np.zeros((8000, 8000, 3), np.uint8)
    with pytest.raises(LimitError, match="object_size"):
        model.detect(huge, object_size=(1, 30))


def test_the_threshold_changes_no_object(model):
    pixels, _ = scene(104, BOTH)
    sure, every = model.detect(pixels).objects, model.detect(pixels, min_confidence=0).objects
    assert len(sure) == 2 <= len(every)
    for first, second in zip(sure, every, strict=False):
        assert first.box.xywh == pytest.approx(second.box.xywh, abs=1e-3)
        assert first.confidence == pytest.approx(second.confidence, abs=1e-5)


def test_an_objects_evidence_lies_on_it(model):
    found = model.detect(scene(105, BOTH)[0])
    assert len(found.objects) == 2
    for item in found.objects:
        own = [part for part in found.parts if part.object == item.id]
        assert len(own) >= 4
        assert all(part.learned and 0 < part.confidence <= 1 for part in own)
        assert max(np.hypot(p.x - item.pose.x, p.y - item.pose.y) for p in own) < LENGTH


def test_a_heat_map_peaks_on_its_class(model):
    pixels, labels = scene(106, BOTH)
    maps = {name: heat for (name, _), heat in model.heat_maps(pixels).items()}
    for each in labels:
        heat, (x, y, width, height) = maps[each.class_name], each.box_xywh
        assert heat.shape == (120, 160)
        assert 0 <= heat.min() < heat.max() <= 1
        peak = np.unravel_index(heat.argmax(), heat.shape)
        assert peak == pytest.approx((y + height / 2, x + width / 2), abs=6)


def test_a_loaded_bundle_answers_alike_in_many_threads(model):
    loaded = partwise.load_model(model.to_bytes())
    images = [scene(seed, BOTH)[0] for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(loaded.detect, images)) == [model.detect(each) for each in images]


def test_a_window_detects_without_training_libraries(window, tmp_path):
    window.save(tmp_path / "model")
    script = (
        "import sys, partwise; partwise.load_model(sys.argv[1]);"
        "print({'sklearn', 'scipy', 'numba'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "model"], text=True)
    assert printed.strip() == "set()"


def with_array(model, name, change):
    holder = tree = bundle.read_tree(model.to_bytes())
    *path, last = "recogniser", *name.split(".")
    for key in path:
        holder = holder[key]
    holder[last] = change(holder[last])
    return bundle.write_tree(tree)


def one_long_chain(children):
    chain = np.repeat(np.arange(1, len(children) + 1, dtype=children.dtype)[:, None], 2, axis=1)
    chain[-1] = -1
    return chain


@pytest.mark.parametrize(
    ("kind", "name", "change"),
    [
        ("forest", "trees.children", np.zeros_like),
        ("forest", "trees.children", lambda children: children * 1000),
        ("forest", "trees.children", one_long_chain),
        ("forest", "trees.roots", lambda roots: np.tile(roots, 1000)),
        ("forest", "trees.features", lambda features: features + 1000),
        ("forest", "vote_classes", lambda classes: classes + 2),
        ("forest", "votes", lambda votes: votes.astype(float) * 1e300),
        ("forest", "votes", lambda votes: votes[:-1]),
        ("forest", "voters", np.zeros_like),
        ("forest", "filters", lambda filters: filters[:, :-1]),
        ("window", "templates", lambda templates: templates[:, :-1]),
        ("window", "box_biases", lambda biases: biases[:1]),
        ("window", "search.class_lengths", np.zeros_like),
        ("window", "search.features.projection", lambda projection: projection[:, 1:]),
    ],
)
def test_a_damaged_bundle_is_refused(request, kind, name, change):
    with pytest.raises(BundleError, match="damaged"):
        partwise.load_model(with_array(request.getfixturevalue(kind), name, change))


@pytest.mark.parametrize("kernel", ["rbf", "intersection"])
def test_a_kernel_window_learns_from_crops(kernel):
    options = {"kind": "sliding_window", "basis": "haar", "window_kernel": kernel}
    model = partwise.load_model(partwise.train(crops_dataset(), **options).to_bytes())
    assert model.recogniser.kernel_scorer is not None
    assert_finds(model, *scene(107, [("truck", 10, 20, 1), ("truck", 70, 60, 2)]))


def test_a_leafs_votes_agree_to_a_fraction_of_a_cell(forest):
    recogniser = forest.recogniser
    offsets = recogniser.votes[recogniser.trees.shares[:, 0] > 0.5, :, :2].astype(float)
    assert np.median(offsets.std(axis=1)) < 0.22  # 0.3 if the filters' zones are two cells wide


def test_the_same_seed_grows_the_same_forest_on_any_cores(forest, monkeypatch):
    monkeypatch.setenv("PARTWISE_THREADS", "3")
    stages = []
    again = partwise.train(
        scenes_dataset(),
        kind="hough_forest",
        basis="gradients",
        progress=lambda _, share: stages.append(share),
    )
    assert again.to_bytes() == forest.to_bytes()
    assert stages == sorted(stages)


def test_too_many_classes_are_refused_before_any_work():
    classes = tuple(ObjectClass(str(index)) for index in range(51))
    labels = tuple(label(kind.name, (0, 0, 9, 9)) for kind in classes)
    unread = Photo("a.png", 9, 9, bytes, labels)
    with pytest.raises(LimitError, match=r"at most 50 classes.* Split it"):
        partwise.train(Dataset(classes, (unread,) * 3), kind="hough_forest")


def test_a_tree_splits_by_class_and_by_offset():
    rng = np.random.default_rng(0)
    patches = rng.normal(size=(4000, 4)).astype(np.float32)
    labels = (patches[:, 0] > 0).astype(np.int32)
    offsets = np.float32(5) * np.sign(patches[:, 1:3])
    *_, order, ranges = loops.grow_tree(patches, labels, offsets, rng)
    leaves = [order[start:end] for start, end in ranges]
    assert sorted(np.concatenate(leaves)) == list(range(4000))
    assert np.average([labels[leaf].var() for leaf in leaves], weights=np.diff(ranges)[:, 0]) < 0.02
    voting = [leaf for leaf in leaves if labels[leaf].mean() > 0.5]
    assert np.mean([offsets[leaf].var(axis=0).sum() for leaf in voting]) < 5  # 50 at the root


@given(st.floats(1, 1e4), st.floats(1, 1e4))
def test_any_shape_of_box_has_a_window(width, height):
    window = fit_window([np.array([[width, height]])], [False], 72**2)
    assert (window.columns - window.rows) * (width - height) >= 0
