"""The commands that need no server, on real files and a real model."""

import csv
import io
import json
import os
import pty
import subprocess
import sys
import zipfile
from dataclasses import fields, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from typer.testing import CliRunner

import partwise
import partwise.outputs
from partwise.data import Dataset, export_dataset
from partwise.data.demo import DEMO_CLASSES, Plant, demo_dataset, demo_scene
from partwise.evaluation.metrics import evaluate
from partwise.evaluation.pairing import in_model_terms, pair_classes
from partwise.geometry.pose import PoseCalibration
from partwise.options import TrainOptions
from partwise_service.cli import app
from partwise_service.cli.local_models import unscored

PARTWISE = Path(sys.executable).with_name("partwise")


def run(*arguments, status=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


def valve_at(x, seed=1):
    return demo_scene(seed, objects=[Plant("valve", x, 240, 30)], clutter=0)


@pytest.fixture(scope="module")
def bundle(demo_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "demo.safetensors"
    demo_model.save(path)
    return path


@pytest.fixture(scope="module")
def dataset():
    photos = valve_at(200), valve_at(400, seed=2), demo_scene(3, objects=0, clutter=0)
    names = "v2.jpg", "v10.jpg", "z/=none [red].jpg"
    named = (replace(photo, name=name) for photo, name in zip(photos, names, strict=True))
    return Dataset(DEMO_CLASSES[:1], tuple(named))


@pytest.fixture
def here(tmp_path, monkeypatch, dataset):
    """A working folder with photos/ and labels.zip."""
    monkeypatch.chdir(tmp_path)
    for photo in dataset.photos:
        Path("photos", photo.name).parent.mkdir(exist_ok=True)
        Path("photos", photo.name).write_bytes(photo.read())
    export_dataset(dataset, "coco", "labels.zip")
    return tmp_path


def test_a_camera_and_its_distortion_reach_the_3d_pose(demo_model, here):
    valve, *others = demo_model.recogniser.detectors
    flat = tuple((100 * z.real, 100 * z.imag, 0.0) for z in valve.shape.mean.tolist())
    solid = replace(valve.object_class, parts_xyz_mm=flat[: valve.shape.labelled])
    detectors = (
        replace(valve, object_class=solid, pose_calibration=PoseCalibration(1.0, 0.0, 0.0)),
        *others,
    )
    recogniser = replace(demo_model.recogniser, detectors=detectors)
    replace(demo_model, classes=(solid, *demo_model.classes[1:]), recogniser=recogniser).save("m")

    def depth_mm(*flags):
        camera = "--camera-matrix", "300,0,320,0,300,240,0,0,1"
        [photo] = json.loads(run("detect", "m", "photos/v2.jpg", "--json", *camera, *flags).stdout)
        return photo["objects"][0]["pose_3d"]["translation_mm"][2]

    assert depth_mm("--distortion", "-0.4,0,0,0") < 0.95 * depth_mm()  # the lens shrank it
    assert "write it as" in run("detect", "m", "photos", "--distortion", "x", status=1).stderr


def test_a_list_that_is_cut_short_is_marked_and_warned_of(bundle, here, monkeypatch):
    pair = demo_scene(1, objects=[Plant("valve", x, 240, 30) for x in (160, 470)], clutter=0)
    Path("photos/pair.jpg").write_bytes(pair.read())
    assert "can be listed" not in run("detect", bundle, "photos").stderr
    monkeypatch.setattr("partwise.limits.MAX_OBJECTS_PER_PHOTO", 1)
    result = run("detect", bundle, "photos", "--json")
    assert [each["photo"] for each in json.loads(result.stdout) if each["truncated"]] == [
        "pair.jpg"
    ]
    assert "In 1 photo, more objects" in result.stderr


def test_help_imports_nothing_heavy():
    code = "import sys, partwise_service.cli as c; c.app(['--help'], standalone_mode=False)"
    code += "; print(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "evaluate" in printed
    assert not {"numpy", "rich", "pydantic", "sqlalchemy", "cv2"} & set(printed.split())


def test_the_version_is_printed():
    assert run("--version").stdout == f"partwise {version('partwise')}\n"


def test_train_has_a_flag_for_every_option():
    printed = run("train", "--help").stdout
    assert all(f"--{option.name.replace('_', '-')} " in printed for option in fields(TrainOptions))


def test_train_detect_evaluate_and_inspect_a_categoriser(here):
    for kind in DEMO_CLASSES:
        for seed in range(6):
            path = Path("kinds", kind.name, f"{seed}.jpg")
            path.parent.mkdir(parents=True, exist_ok=True)
            plant = Plant(kind.name, 96, 96, 10 * seed)
            path.write_bytes(demo_scene(seed, size=(192, 192), objects=[plant], clutter=0).read())
    flags = "--kind", "categoriser", "--basis", "colour,gradients", "--seed", 3, "--json"
    trained = json.loads(run("train", "kinds", "-o", "new/model", *flags).stdout)
    model = partwise.load_model("new/model")
    assert model.options == TrainOptions(kind="categoriser", basis=("colour", "gradients"), seed=3)
    assert trained == json.loads(run("inspect", "new/model", "--json").stdout)
    rows = csv.DictReader(
        io.StringIO(run("detect", "new/model", "kinds", "--format", "csv").stdout)
    )
    assert [row["photo"].startswith(row["class"]) for row in rows] == [True] * 12
    assert "pliers" in run("detect", "new/model", "kinds/pliers/0.jpg", "--draw", "seen.png").stdout
    assert Image.open("seen.png").format == "PNG"
    assert json.loads(run("evaluate", "new/model", "kinds", "--json").stdout)["found"] == 12
    assert "json or csv" in run("detect", "new/model", "kinds", "-o", "a.tps", status=1).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train labels.zip --kind hough_forest", "label at least"),
        ("train labels.zip -o labels.zip", "is an input"),
        ("train labels.zip -o photos/v2.jpg", "is not a bundle"),
        ("train labels.zip -o photos", "is a folder"),
        ("train labels.zip -o photos/v2.jpg/model", "v2.jpg"),
        ("train labels.zip --basis gabor,sift", "'sift'; choose from"),
        ("train labels.zip --kind hough_forest --group-classifier svm", "has no effect"),
        ("train absent", "absent"),
        ("detect labels.zip photos", "bundle"),
        ("detect photos MODEL", "'photos' is not a bundle. The first argument"),
        ("detect photos/v2.jpg MODEL", "The first argument"),
        ("evaluate labels.zip MODEL", "The first argument"),
        ("inspect absent.safetensors", "no bundle, folder"),
        ("detect MODEL photos --draw all.mp4", "Give --draw a folder"),
        ("detect MODEL photos --layers heat", "Give --draw too"),
        ("evaluate MODEL photos", "use `detect`"),
        ("detect MODEL absent", "no photo, folder, zip or video at 'absent'"),
        ("detect MODEL photos -o photos/v2.jpg --format csv", "is an input"),
        ("detect MODEL photos -o MODEL --json", "is an input"),
        ("detect MODEL photos/v2.jpg --draw photos/v2.jpg", "is an input"),
        ("detect MODEL photos --draw all.png", "Give --draw a folder"),
        ("detect MODEL photos --draw out --layers boxes", "no layer 'boxes'"),
        ("detect MODEL photos -o out.png", "tells no format"),
        ("detect MODEL photos --json --format csv", "don't go together"),
        ("detect MODEL photos --class mug", "no class 'mug'"),
        ("detect MODEL photos --object-size big", "80,200"),
        ("detect MODEL photos -o out.csv --object-size 90,10", "least and the greatest"),
        ("detect MODEL photos --format coco --image-ids labels.zip", "not a COCO file"),
        ("detect MODEL photos clip.mp4", "read alone"),
        ("detect MODEL photos -o out.h5", "written for videos"),
        ("detect MODEL photos --smooth 3", "are for videos"),
        ("evaluate MODEL labels.zip --split test", "no labelled photos"),
        ("inspect MODEL --preview out", "a bundle has none"),
        ("experiment nothing", "choose from filters"),
    ],
)
def test_a_mistake_gets_a_message_and_changes_no_file(here, bundle, arguments, message):
    def files():
        return {path: path.read_bytes() for path in here.rglob("*") if path.is_file()}

    before = files()
    result = run(*(bundle if word == "MODEL" else word for word in arguments.split()), status=1)
    assert message in result.stderr
    assert files() == before


def test_folders_zips_and_photos_give_what_the_library_finds(here, bundle, demo_model, dataset):
    with zipfile.ZipFile("photos.zip", "w") as archive:
        archive.writestr("__MACOSX/._v2.jpg", b"")
        archive.writestr("../../v2.JPG", dataset.photos[0].read())
    sources = "photos", "photos.zip", "photos/v2.jpg"
    results = json.loads(run("detect", bundle, *sources, "--json", "--draw", "a/b").stdout)
    assert [result.pop("photo") for result in results] == [
        *("photos/v2.jpg", "photos/v10.jpg", "photos/z/=none [red].jpg"),
        *("photos.zip/v2.JPG", "photos/v2.jpg"),
    ]
    expected = partwise.outputs.to_json(demo_model.detect("photos/v2.jpg"))
    assert len(expected["objects"]) == 1
    assert results[0] == results[3] == results[4] == expected
    assert len(list(here.rglob("*.drawn.jpg"))) == len(list(Path("a/b").rglob("*.jpg"))) == 5


def test_the_table_shows_names_as_they_are(here, bundle):
    Path("photos/v2.jpg").rename("photos/\x1b[2J.jpg")
    result = run("detect", bundle, "photos")
    assert "z/=none [red].jpg" in result.stdout and r"\x1b[2J.jpg" in result.stdout
    assert "5 of 5" in result.stdout
    assert "2 objects, and 1 photo with none" in result.stderr


def test_an_unreadable_photo_is_named_and_the_rest_are_written(here, bundle):
    Path("photos/cut.jpg").write_bytes(Path("photos/v2.jpg").read_bytes()[:3000])
    assert "'cut.jpg' is cut off" in run("detect", bundle, "photos", "-o", "r.csv", status=1).stderr
    with Path("r.csv").open(newline="") as file:
        assert {row["photo"] for row in csv.DictReader(file)} == {"v2.jpg", "v10.jpg"}


def test_tps_results_can_be_read_as_labels(here, bundle, dataset):
    run("detect", bundle, "photos", "-o", "photos/found.tps", "--class", "valve")
    found = {photo.name: photo for photo in partwise.load_dataset("photos/found.tps").photos}
    for photo in dataset.photos[:2]:
        [label] = found[photo.name].labels
        np.testing.assert_allclose(label.parts_xy, photo.labels[0].parts_xy, atol=8)


def test_pycocotools_agrees_with_evaluate(here, bundle):
    with zipfile.ZipFile("labels.zip") as archive:
        archive.extractall("coco")
    [truth_file] = Path("coco").rglob("*.json")
    flags = "--format", "coco", "--image-ids", truth_file, "--min-confidence", 0
    run("detect", bundle, "coco", "-o", "results.json", *flags)
    truth = COCO(truth_file)
    scoring = COCOeval(truth, truth.loadRes("results.json"), "keypoints")
    scoring.params.kpt_oks_sigmas = np.full(5, 0.05)
    scoring.evaluate(), scoring.accumulate(), scoring.summarize()
    ours = json.loads(run("evaluate", bundle, "labels.zip", "--json").stdout)
    assert 0.5 < ours["keypoint_ap"] == pytest.approx(scoring.stats[0], abs=0.01)


def test_evaluate_matches_parts_by_name_and_prefers_the_test_split(here, bundle, dataset):
    def backwards(photo, split):
        labels = tuple(
            replace(label, parts_xy=label.parts_xy[:0:-1], visibility=label.visibility[:0:-1])
            for label in photo.labels
        )
        return replace(photo, labels=labels, split=split)

    kind = replace(DEMO_CLASSES[0], parts=DEMO_CLASSES[0].parts[:0:-1])
    photos = tuple(map(backwards, dataset.photos, ["test", "train", "train"]))
    export_dataset(Dataset((kind,), photos), "coco", "backwards.zip")
    result = run("evaluate", bundle, "backwards.zip", "--json")
    scores = json.loads(result.stdout)
    assert (scores["photos"], scores["found"], scores["pck"]) == (1, 1, 1)
    assert "no parts ['inlet']" in result.stderr
    assert "3 photos" in run("evaluate", bundle, "backwards.zip", "--split", "all").stdout


def test_evaluate_names_the_photos_that_the_model_was_trained_on(here, bundle, dataset):
    copy = replace(demo_dataset(1).photos[0], name="renamed.jpg")
    export_dataset(Dataset(DEMO_CLASSES, (copy, *dataset.photos)), "coco", "mixed.zip")
    result = run("evaluate", bundle, "mixed.zip", "--json")
    assert json.loads(result.stdout)["seen_photos"] == ["renamed.jpg"]
    assert "trained on 1 of these 4 photos" in " ".join(result.stderr.split())
    assert "too high" not in " ".join(run("evaluate", bundle, "labels.zip").stderr.split())

    old = Path(__file__).parents[1] / "stored/bundle-1.safetensors"
    result = run("evaluate", old, "labels.zip", "--json")
    assert json.loads(result.stdout)["seen_photos"] is None
    assert "too old" in result.stderr


def test_evaluate_refuses_labels_of_other_classes(here, bundle, dataset):
    photo = dataset.photos[0]
    renamed = replace(photo, labels=(replace(photo.labels[0], class_name="tap"),))
    export_dataset(Dataset((replace(DEMO_CLASSES[0], name="tap"),), (renamed,)), "coco", "t.zip")
    assert "['tap']" in run("evaluate", bundle, "t.zip", status=1).stderr


@pytest.mark.parametrize(("labelled", "learned"), [("object", "valve"), ("valve", "object")])
def test_a_lone_class_that_its_format_could_not_name_matches_any(dataset, labelled, learned):
    kind, photo = DEMO_CLASSES[0], dataset.photos[0]
    photo = replace(photo, labels=(replace(photo.labels[0], class_name=labelled),))
    own, wanted = [replace(kind, name=labelled)], [replace(kind, name=learned)]
    pairs = pair_classes(own, wanted)
    matched, warnings = in_model_terms(photo, pairs), list(unscored(own, wanted, pairs))
    assert ([label.class_name for label in matched.labels], warnings) == ([learned], [])


def test_evaluate_passes_over_a_class_that_is_not_labelled(here, bundle):
    result = run("evaluate", bundle, "labels.zip", "--json")
    assert [kind["name"] for kind in json.loads(result.stdout)["classes"]] == ["valve"]
    assert "no class 'pliers'" in result.stderr


def test_a_drawing_that_fails_loses_no_result(here, bundle):
    Path("taken").write_text("A file, where the drawings' folder should be.")
    result = run("detect", bundle, "photos", "-o", "table.csv", "--draw", "taken", status=1)
    assert "Drawing to 'taken' failed" in result.stderr
    rows = csv.DictReader(io.StringIO(Path("table.csv").read_text()))
    assert {row["photo"] for row in rows} >= {"v2.jpg", "v10.jpg"}


def test_inspect_escapes_names_that_the_terminal_cannot_show(here):
    for folder in ("Käfer", "茶杯"):
        Path("sorted", folder).mkdir(parents=True)
        Image.new("RGB", (8, 8)).save(Path("sorted", folder, "a.png"))
    result = CliRunner(charset="ascii").invoke(app, ["inspect", "sorted", "--folders-as-classes"])
    assert result.exit_code == 0 and r"K\xe4fer" in result.stdout and r"\u8336" in result.stdout
    assert json.loads(run("inspect", "sorted", "--json").stdout)["classes"] == []


def test_deeplabcut_says_when_objects_are_left_out(here, bundle):
    plants = [Plant("valve", 160, 240), Plant("valve", 480, 240)]
    Path("two.jpg").write_bytes(demo_scene(1, objects=plants, clutter=0).read())
    command = "detect", bundle, "two.jpg", "--format", "deeplabcut"
    assert "Raise --individuals" in run(*command, "--individuals", 1).stderr
    assert "Warning" not in run(*command).stderr  # the labels show two in one photo


def test_inspect_counts_labels_and_draws_them(here):
    dataset = demo_dataset(8)
    export_dataset(dataset, "yolo", "demo.zip")
    summary = json.loads(run("inspect", "demo.zip", "--json", "--preview", "preview").stdout)
    valves = [x for photo in dataset.photos for x in photo.labels if x.class_name == "valve"]
    assert (summary["images"], summary["clutter_images"]) == (8, 1)
    assert summary["classes"][0]["objects"] == len(valves)
    assert [part["hidden"] for part in summary["classes"][0]["parts"]] == (
        np.sum([label.visibility == 1 for label in valves], axis=0).tolist()
    )
    assert Image.open("preview/demo_000.labels.jpg").size == (640, 480)
    empty = tuple(replace(photo, labels=()) for photo in dataset.photos)
    export_dataset(replace(dataset, photos=empty), "coco", "empty.zip")
    result = run("inspect", "empty.zip")
    assert "bonnet" in result.stdout and "label at least" in result.stderr


def test_inspect_shows_a_bundles_report(bundle):
    printed = run("inspect", bundle).stdout
    assert "keypoint AP" in printed and "bonnet" in printed


def test_reports_say_what_the_model_covers(here, bundle, demo_model):
    for command in (["inspect", bundle], ["evaluate", bundle, "labels.zip"]):
        assert all(line in run(*command).stdout for line in demo_model.report.coverage)
    assert "'valve' is covered at any angle" in demo_model.report.coverage[0]


def test_no_figure_is_printed_if_nothing_was_held_out(here, demo_model):
    report = replace(demo_model.report, held_out=evaluate([], [], 0.5))
    replace(demo_model, report=report).save("untested.safetensors")
    printed = run("inspect", "untested.safetensors").stdout
    assert "is covered" in printed and "F1" not in printed


def test_experiment_writes_its_table_and_plot(here):
    assert json.loads(run("experiment", "mvc", "--quick", "-o", "out", "--json").stdout)["rows"]
    assert {path.name for path in Path("out").iterdir()} == {"mvc.md", "mvc.png"}


def test_progress_shows_on_a_terminal_and_leaves_the_results_alone(here, bundle):
    screen, terminal = pty.openpty()
    command = [PARTWISE, "detect", bundle, "photos", "--json"]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env=environment) as job:
        os.close(terminal)
        shown = b""
        while b"with none" not in shown:
            shown += os.read(screen, 4096)
        assert len(json.loads(job.stdout.read())) == 3
    os.close(screen)
    assert b"100%" in shown
