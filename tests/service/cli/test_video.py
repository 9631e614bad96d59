import csv
import io
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from tests import arena
from typer.testing import CliRunner

from partwise import load_dataset
from partwise.data.images import decode_image
from partwise.errors import OptionError
from partwise.painter import Painter
from partwise.video import Video, VideoWriter
from partwise_service.cli import app

MOVEMENT_PYTHON = Path(__file__).parents[3] / ".peers/movement/bin/python"
SCENES = [[], *zip(arena.walk(3), arena.walk(3, 140), strict=True)]


def run(*arguments, status=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


@pytest.fixture
def detect(video_guide, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arena.write("clip.mp4", SCENES)
    bundle = video_guide / "animals.safetensors"
    return lambda words, status=0: run("detect", bundle, *words.split(), status=status)


def test_the_guide_gives_both_animals_a_drawn_video_and_frames_to_correct(
    video_guide, monkeypatch, tmp_path
):
    monkeypatch.chdir(video_guide)
    names = {}
    for code in re.findall(r"```python\n(.*?)```", arena.GUIDE.read_text(), re.S):
        exec(code, names)
    assert names["frames"].tolist() == list(range(len(arena.TRIAL)))
    heads = np.array([[arena.parts_of(*beetle)[0] for beetle in both] for both in arena.TRIAL])
    errors = np.linalg.norm(heads - names["first_part_xy"][:, None], axis=2)
    assert np.percentile(errors, 80, axis=0).min() < 3 and np.isfinite(names["table"]).all()
    assert "beetle2" in Path("trial.csv").read_text()
    drawn = Video("trial.drawn.mp4")
    assert (drawn.codec, drawn.fps, drawn.count_frames()) == ("h264", 25, len(arena.TRIAL))
    changed = abs(next(iter(drawn)).astype(int) - arena.draw(arena.TRIAL[0])).max(axis=2) > 60
    assert all(changed[int(y) - 3 : int(y) + 3, int(x) - 3 : int(x) + 3].any() for x, y in heads[0])
    doubtful = load_dataset("doubtful.zip")
    assert doubtful.classes[0].skeleton == arena.BEETLE.skeleton
    for photo in doubtful.photos or [None]:
        first, second = arena.TRIAL[arena.frame_of(photo.name)]
        assert abs(first[0] - second[0]) < arena.LENGTH and len(photo.labels) == 2
    shutil.unpack_archive("doubtful.zip", shutil.copytree("frames", tmp_path / "frames") / "new")
    together = [*load_dataset("frames").photos, *doubtful.photos]
    again = load_dataset(tmp_path / "frames").photos
    assert {arena.frame_of(p.name): len(p.labels) for p in again} == {
        arena.frame_of(p.name): 2 for p in together
    }


def test_tables_mark_a_missing_animal_and_the_summary_counts_it(detect):
    arena.write("clip.mp4", [[], *([beetle] for beetle in arena.walk(12))])
    result = detect("clip.mp4 --format deeplabcut")
    rows = list(csv.reader(io.StringIO(result.stdout)))
    assert rows[1][1::12] == ["beetle1", "beetle2"] and rows[4] == ["0", *["NaN"] * 24]
    assert re.search(r"beetle2: found in 0 frames.*missing from 13", result.stderr)
    rows = list(csv.DictReader(io.StringIO(detect("clip.mp4 --frames 2:5 --smooth 3").stdout)))
    assert [(row["frame"], row["time_s"], row["track"]) for row in rows[::4]] == [
        ("2", "0.08", "1"),
        ("3", "0.12", "1"),
        ("4", "0.16", "1"),
    ]


def test_every_file_carries_the_names_of_the_labels_individuals(named_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    named_model.save("named.safetensors")
    arena.write("clip.mp4", arena.coloured(SCENES[1:], arena.COLOURS.values()))
    tags, heading = set(), Painter.heading
    monkeypatch.setattr(Painter, "heading", lambda *a: tags.add(a[2].split()[0]) or heading(*a))

    def detect(words):
        return run("detect", "named.safetensors", "clip.mp4", *words.split())

    rows = csv.DictReader(io.StringIO(detect("--draw a.mp4").stdout))
    assert {(r["individual"], float(r["y"]) < 95) for r in rows} == {("male", 1), ("female", 0)}
    assert tags >= set(arena.COLOURS)
    objects = json.loads(detect("--json").stdout)[0]["objects"]
    assert {o["individual"]: o["pose"]["y"] < 95 for o in objects} == {"male": 1, "female": 0}
    _, names, _, _, row, *_ = csv.reader(io.StringIO(detect("--format deeplabcut").stdout))
    assert {names[n]: float(row[n]) < 95 for n in (2, 14)} == {"male": 1, "female": 0}
    for name in ("a.h5", "a.slp"):
        assert "female (track" in detect(f"-o {name}").stderr
        assert b"female" in Path(name).read_bytes()


def test_only_objects_in_the_region_are_followed(detect):
    arena.write("clip.mp4", SCENES[1:])
    frames = json.loads(detect("clip.mp4 --json --region 0,100,256,92").stdout)
    assert [[round(o["pose"]["y"], -1) for o in frame["objects"]] for frame in frames] == [
        [140]
    ] * 3


def test_the_evidence_can_be_drawn_and_is_joined_to_the_tracked_objects(detect):
    result = detect("clip.mp4 --json --draw drawn.mp4 --layers heat,parts,groups,objects")
    for frame in json.loads(result.stdout)[1:]:
        joined = [part for part in frame["parts"] if part["object"] is not None]
        assert {part["object"] for part in joined} == {0, 1}
        assert all(abs(p["y"] - frame["objects"][p["object"]]["pose"]["y"]) < 40 for p in joined)


def test_a_folder_of_videos_gives_a_file_each_and_a_broken_one_costs_no_other(detect):
    Path("videos").mkdir()
    Path("videos/a.mp4").write_text("Not a video.")
    arena.write("videos/b.avi", SCENES)
    result = detect("videos -o out --format h5 --draw out", status=1)
    assert "a.mp4' is not a video" in result.stderr
    assert sorted(os.listdir("out")) == ["b.drawn.mp4", "b.h5"]  # noqa: PTH208


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("clip.mp4 --draw clip.mp4", "is an input"),
        ("clip.mp4 --draw folder", "must end in"),
        ("clip.mp4 -o a.h5 --format json", "would not hold"),
        ("clip.mp4 --format slp", "not text"),
        ("clip.mp4 --frames 9", "100:500"),
        ("clip.mp4 --frames 9: -o a.csv", "ends before frame 9"),
        ("clip.mp4 --smooth 4 -o a.csv", "odd number"),
        ("clip.mp4 --review folder", "end 'folder' in .zip"),
        ("clip.mp4 other.mp4 -o a.csv", "give a folder"),
        ("clip.mp4 a/Clip.avi -o out", "have one name"),
    ],
)
def test_a_mistake_gets_a_message_and_writes_no_file(detect, words, message):
    assert message in detect(words, status=1).stderr
    assert [path.name for path in Path().iterdir()] == ["clip.mp4"]


def test_a_drawing_that_fails_loses_no_result(detect, monkeypatch):
    def fail(*arguments):
        raise OptionError("The disk is full.")

    monkeypatch.setattr(VideoWriter, "write", fail)
    assert "disk is full" in detect("clip.mp4 -o a.csv --draw a.mp4", status=1).stderr
    assert sorted(path.name for path in Path().iterdir()) == ["a.csv", "clip.mp4"]


def test_a_video_that_ends_early_is_reported(detect):
    with VideoWriter("clip.avi", 25) as writer:
        for pixels in np.random.default_rng(0).integers(0, 256, (12, 64, 64, 3), np.uint8):
            writer.write(pixels)
    content = Path("clip.avi").read_bytes()
    Path("clip.avi").write_bytes(content[: len(content) // 2])
    assert "says that it has 12 frames" in detect("clip.avi").stderr


def test_detecting_in_photos_imports_no_video_library(video_guide):
    code = (
        "import sys, partwise_service.cli as c; c.app(standalone_mode=False); print(*sys.modules)"
    )
    command = sys.executable, "-c", code, "detect", "animals.safetensors", "frames"
    printed = subprocess.check_output(command, cwd=video_guide, text=True)
    assert "beetle" in printed and not {"av", "h5py", "scipy", "sleap_io"} & set(printed.split())


@pytest.mark.skipif(
    not MOVEMENT_PYTHON.exists(), reason="needs movement, which .ci/clients installs"
)
def test_movement_and_sleap_io_read_what_is_written_and_their_packages_are_read(detect):
    arena.write("clip.mp4", [[]] * 10 + SCENES[1:])
    for name in ("a.csv --format deeplabcut", "a.h5", "a.slp"):
        detect(f"clip.mp4 -o {name}")
    script = Path(__file__).with_name("read_tracks.py")
    read = json.loads(subprocess.check_output([MOVEMENT_PYTHON, script]).splitlines()[-1])
    table = np.genfromtxt("a.csv", delimiter=",", skip_header=4)[:, 1:].reshape(13, 2, 4, 3)
    assert np.isnan(table[0]).all() and np.isfinite(table[-1]).all()
    for name in ("a.csv", "a.h5", "a.slp"):
        np.testing.assert_allclose(read[name], table[..., :2], atol=0.01)
    assert read["tracks"] == ["beetle1", "beetle2"]
    assert read["edges"] == [list(edge) for edge in arena.BEETLE.skeleton]
    for name in ("opencv.pkg.slp", "imageio.pkg.slp", "beside.slp"):
        photo = load_dataset(name).photos[-1]
        assert photo.name == "clip_frame000012.jpg"
        assert [label.individual for label in photo.labels] == read["tracks"]
        np.testing.assert_allclose(photo.labels[0].parts_xy, table[-1, 0, :, :2], atol=0.01)
        assert (
            abs(
                decode_image(photo.read())[50, 46].astype(int) - arena.draw(SCENES[-1])[50, 46]
            ).max()
            < 30
        )
