"""The benchmarks' own arithmetic and plumbing. The peers themselves are too heavy to run here."""

import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from benchmarks import accuracy, plots
from benchmarks.measuring import print_table, remember
from benchmarks.peers import exchange, launch
from benchmarks.peers.__main__ import photo_counts, speed_rows
from benchmarks.servers import QUICK, quick_dataset

from partwise.data import export_dataset
from partwise.data.dataset import ObjectClass
from partwise.data.demo import demo_dataset
from partwise.results import Pose3D


@pytest.fixture(scope="module")
def valves():
    return demo_dataset(7, classes=["valve"])


@pytest.fixture
def perfect(valves, tmp_path, monkeypatch):
    """Each photo with what a peer finds that answers with the labels which it was given."""

    def repeat_labels(task):
        objects = [[] for _ in task.test]
        for each in task.examples:
            low, high = each.box_xywh.reshape(2, 2).cumsum(axis=0)
            objects[each.photo].append(exchange.found(each.kind, 1, low, high, each.parts_xy))
        return {"objects": objects}

    launch.write_task(tmp_path, None, valves, valves)
    monkeypatch.setattr("sys.argv", ["peer", str(tmp_path)])
    exchange.serve(repeat_labels)
    answer = json.loads((tmp_path / "answer.json").read_text())
    return list(zip(valves.photos, launch.as_detections(answer, valves, valves), strict=True))


def test_a_perfect_peer_scores_one(valves, perfect):
    figures = accuracy.ranking_figures(perfect, valves.classes)
    assert [figures[key] for key in ("keypoint_ap", "box_ap50", "best_f1")] == [1, 1, 1]


def test_a_peer_is_given_labels_that_have_no_parts(valves, tmp_path, monkeypatch):
    no_parts = {"parts_xy": np.empty((0, 2)), "visibility": np.empty(0, int)}
    [label, *_] = valves.photos[0].labels
    photo = replace(valves.photos[0], labels=(replace(label, **no_parts),))
    boxes = replace(valves, classes=(ObjectClass("valve"),), photos=(photo,))
    launch.write_task(tmp_path, None, boxes, boxes)
    monkeypatch.setattr("sys.argv", ["peer", str(tmp_path)])
    tasks = []
    exchange.serve(tasks.append)
    [example] = tasks[0].examples
    assert example.parts_xy[example.known].shape == (0, 2)
    np.testing.assert_allclose(example.box_xywh, label.box_xywh)


@pytest.mark.parametrize(
    ("angles_deg", "free"), [((0, 10, 175, 185, -5), False), ((0, 45, 90, 135, 200), True)]
)
def test_facing_left_or_right_is_not_turning_freely(angles_deg, free):
    shapes = (np.exp(1j * np.radians(angle)) * np.array([0, 50, 20 + 5j]) for angle in angles_deg)
    examples = [
        exchange.Example(0, 0, np.ones(4), np.c_[shape.real, shape.imag], np.ones(3, bool))
        for shape in shapes
    ]
    assert exchange.turns_freely(examples) == free


def test_calling_every_part_seen_is_no_better_than_chance(perfect):
    assert accuracy.seen_accuracy(perfect) == 0.5


@pytest.mark.parametrize(("error_mm", "share"), [(9, 1), (11, 0), (None, 0)])
def test_a_pose_is_right_within_a_tenth_of_the_span(perfect, error_mm, share):
    photo, found = perfect[0]
    turn = (0, -1, 0, 1, 0, 0, 0, 0, 1)
    pose = error_mm and Pose3D(turn, (0, 0, 500 + error_mm), 0)
    found = replace(found, objects=(replace(found.objects[0], pose_3d=pose),))
    kind = ObjectClass("valve", ("a", "b"), parts_xyz_mm=((0, 0, 0), (100, 0, 0)))
    label = {"image_id": 1, "category_id": 1, "rotation": turn, "translation_mm": [0, 0, 500]}
    coco = {
        "images": [{"id": 1, "file_name": photo.name}],
        "categories": [{"id": 1, "name": "valve"}],
        "annotations": [label, label | {"iscrowd": 1, "translation_mm": [0, 0, 0]}],
    }
    assert accuracy.pose_share([(photo, found)], [kind], coco) == share


def test_best_f1_does_not_split_equal_confidences():
    assert accuracy.best_f1([(0.9, True), (0.5, True), (0.5, False), (0.1, False)], 2) == 0.8
    assert accuracy.best_f1([], 2) == 0


def test_reliability_bins():
    outcomes = [(0.01, False), (0.5, True), (0.5, False), (1.0, True)]
    np.testing.assert_allclose(plots.reliability(outcomes), [[0.5, 1], [0.5, 1], [2, 1]])


def test_results_accumulate_and_give_ratios(tmp_path):
    path = tmp_path / "results.json"
    runs = [("a", "yolo", 1), ("a", "yolo", 40), ("b", "yolo", 40)]
    for name, method, ms in [*runs, ("a", "partwise fast", 20), ("b", "partwise fast", 5)]:
        record = {"set": name, "method": method, "setting": "", "threads": 2, "detect_ms": ms}
        records = remember([], record, path)
    slower = {"set": "a", "method": "yolo", "setting": "other", "threads": 2, "detect_ms": 90}
    records = remember([], slower, path)
    assert [row["fast"] for row in speed_rows(records)] == pytest.approx([2, 8, 4])


def test_a_set_is_measured_and_tabled(tmp_path, capsys):
    export_dataset(quick_dataset(), "coco", tmp_path / "set.zip")
    with zipfile.ZipFile(tmp_path / "set.zip") as archive:
        archive.extractall(folder := tmp_path / "set")
    [labels] = folder.rglob("*.json")
    (folder / "test.json").write_bytes(labels.rename(folder / "train.json").read_bytes())
    assert len(accuracy.load_set(folder, photos=3)[0].photos) == 3
    assert photo_counts(folder, [3, 80, 320]) == [3, len(quick_dataset().photos)]

    record = accuracy.measure(folder, {"preset": "fast", **QUICK})
    assert not accuracy.is_standard(record)
    print_table(accuracy.COLUMNS, [record])
    titles, _, row = (line.split(" | ") for line in capsys.readouterr().out.strip().splitlines())
    assert row[titles.index("F1")] == f"{record['f1']:.3f}"
    assert "3-D pose" not in titles


def test_all_plots_are_drawn(valves, perfect, tmp_path):
    record = accuracy.heading(tmp_path, "partwise fast", "", valves) | {"train_s": 5}
    record |= accuracy.ranking_figures(perfect, valves.classes)
    subset = accuracy.subset_name(valves, "train.json", 7)
    for change in ({}, {"setting": subset, "subset": subset}):
        remember([], record | change, tmp_path / "a.json")
    written = plots.write_plots([tmp_path / "a.json"], tmp_path)
    assert [path.read_bytes()[1:4] for path in written] == [b"PNG"] * 3


def test_each_plot_shows_the_runs_that_differ_along_its_axis():
    def run(method, option, train_s, photos=None):
        subset = f"{photos} photos of train_large.json" if photos else ""
        setting = ", ".join(filter(None, [option, subset]))
        what = {"set": "a", "method": method, "setting": setting, "subset": subset, "classes": 1}
        return what | {"photos": photos or 20, "train_s": train_s, "keypoint_ap": train_s / 1000}

    def lines(figure):
        return [line.get_xydata().tolist() for line in figure.axes[0].lines]

    records = [
        run("partwise finetuned", "", 60),
        run("partwise finetuned", "finetune_steps=50", 30),
        run("partwise finetuned", "filter=pca", 50),
        run("partwise finetuned", "", 200, photos=80),
        run("partwise finetuned", "filter=pca", 210, photos=80),
        run("sleap", "600 s a class", 600, photos=10),
        run("sleap", "60 s a class", 70, photos=10),
    ]
    assert lines(plots.time_figure(plots.timed_runs(records))) == [[[30, 0.03], [60, 0.06]]]
    assert lines(plots.labels_figure(plots.counted_runs(records))) == [[[80, 0.2]], [[10, 0.6]]]
