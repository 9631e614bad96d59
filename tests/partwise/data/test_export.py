import io
import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools.coco import COCO
from tests.partwise.data.writers import assert_same, encoded, random_dataset

from partwise.data import Dataset, Label, ObjectClass, export_dataset, load_dataset
from partwise.errors import ImageError, OptionError

CLASSES = (("no", ("anse", "10", "2", "côté: #1")), ("007", ("tip", "cap")), ("box only", ()))


def sample(seed=0):
    dataset = random_dataset(seed, n_photos=7, classes=CLASSES, states=(0, 1, 2))
    *train, clutter, unlabelled, valid, test = dataset.photos
    photos = [*train, replace(clutter, labels=()), replace(unlabelled, labels=(), labelled=False)]
    return replace(
        dataset, photos=(*photos, replace(valid, split="valid"), replace(test, split="test"))
    )


def exported(dataset, format):
    warnings = export_dataset(dataset, format, buffer := io.BytesIO())
    return buffer, warnings


@pytest.mark.parametrize("format", ["coco", "yolo"])
@settings(max_examples=10)
@given(seed=st.integers(0, 10**6))
def test_round_trip(format, seed):
    dataset = sample(seed)
    found = load_dataset(exported(dataset, format)[0])
    assert_same(found, dataset)
    assert found.photos[0].read() == dataset.photos[0].read()


@pytest.mark.parametrize("format", ["coco", "yolo"])
def test_geometry_is_kept(format):
    dataset = random_dataset(0)
    kind = replace(dataset.classes[0], parts_xyz_mm=((0, 0, 0), (1, 2, 3), (4, 5, 6)))
    dataset = replace(dataset, classes=(kind,), camera_matrix=(9, 0, 4, 0, 9, 3, 0, 0, 1))
    found = load_dataset(exported(dataset, format)[0])
    assert found.camera_matrix == dataset.camera_matrix
    assert found.classes[0].parts_xyz_mm == kind.parts_xyz_mm


def test_pycocotools_reads_the_export(tmp_path):
    dataset = sample()
    with zipfile.ZipFile(exported(dataset, "coco")[0]) as archive:
        coco = COCO(archive.extract("train.json", tmp_path))
    assert len(coco.imgs) == 4
    assert len(coco.anns) == sum(len(photo.labels) for photo in dataset.photos[:3])


def test_coco_keeps_what_yolo_warns_of():
    dataset = random_dataset(0, n_photos=1)
    label = Label(
        "object", (1, 1, 9, 9), np.array([(2, 2), (3, 3), (-5, 4.0)]), np.array([2, 2, 1])
    )
    photo = replace(dataset.photos[0], labels=(label, replace(label, ignored=True)))
    dataset = replace(
        dataset, classes=(replace(dataset.classes[0], category_id=15),), photos=(photo,)
    )
    archive, warnings = exported(dataset, "coco")
    assert_same(load_dataset(archive), dataset)
    assert warnings == ()
    assert json.loads(zipfile.ZipFile(archive).read("train.json"))["categories"][0]["id"] == 15
    archive, warnings = exported(dataset, "yolo")
    assert [label.visibility.tolist() for label in load_dataset(archive).photos[0].labels] == [
        [2, 2, 0]
    ]
    assert len(warnings) == 2


@pytest.mark.parametrize("format", ["coco", "yolo"])
def test_any_names_give_safe_distinct_files(format):
    names = [
        "../../a.jpg",
        "a.jpg",
        "A.png",
        "a_2.jpg",
        "sub/a.jpg",
        "images/a.jpg",
        "no suffix",
        ".x.jpg",
        "test/labels/b.jpg",
        "__MACOSX/q.jpg",
        "Thumbs.db/q.jpg",
        " q /q.jpg",
        "runs/detect/predict/q.jpg",
        "deep/" * 40 + "q.jpg",
        "classes.jpg",
    ]
    dataset = random_dataset(0, n_photos=len(names))
    photos = [replace(photo, name=name) for photo, name in zip(dataset.photos, names, strict=True)]
    archive, _ = exported(replace(dataset, photos=tuple(photos)), format)
    assert not [name for name in zipfile.ZipFile(archive).namelist() if ".." in name]

    def firsts(photos):
        return sorted(photo.labels[0].box_xywh[0] for photo in photos)

    assert firsts(load_dataset(archive).training_photos) == pytest.approx(firsts(photos), abs=1e-3)


@pytest.mark.parametrize("format", ["coco", "yolo"])
def test_what_an_import_would_interpret_comes_back_as_it_was(format):
    classes = (
        ObjectClass("cup", ("left", "top", "right"), flip_idx=(2, 1, 0)),
        ObjectClass("mug", ("left", "top", "right"), flip_idx=(1, 0, 2)),
        ObjectClass("not yet labelled", ("tip",)),
    )
    cup = Label("cup", (1, 1, 2.5, 2), np.array([(0, 0), (2, 2), (0, 0.0)]), np.array([1, 1, 0]))
    mug = replace(cup, class_name="mug", parts_xy=np.full((3, 2), 2), visibility=np.ones(3, int))
    photo = random_dataset(0).photos[0]
    photos = (
        replace(photo, name="a.jpg", labels=(cup, mug)),
        replace(photo, name="labels.jpg", labels=()),
        replace(photo, name="test.jpg", labels=()),
        replace(photo, name="z.jpg", labels=(), labelled=False, split="test"),
    )
    found = load_dataset(exported(Dataset(classes, photos), format)[0])
    assert_same(found, Dataset(classes, photos))
    assert [cls.flip_idx for cls in found.classes] == [cls.flip_idx for cls in classes]


@pytest.mark.parametrize("format", ["coco", "yolo"])
@pytest.mark.parametrize("names", [[], ["monday/a.jpg", "tuesday/b.jpg"]])
@pytest.mark.parametrize("classes", [(), (ObjectClass("cup", ("rim",)),)])
def test_a_dataset_with_no_labels_yet_comes_back_unlabelled(format, names, classes):
    photo = replace(random_dataset(0).photos[0], labels=(), labelled=False)
    dataset = Dataset(classes, tuple(replace(photo, name=name) for name in names))
    assert_same(load_dataset(exported(dataset, format)[0], folders_as_classes=None), dataset)


def test_ultralytics_can_read_every_photo_and_the_mirror_pairs():
    dataset = random_dataset(0, n_photos=5)
    files = {"a.jfif": "JPEG", "b.ppm": "PPM", "c.jpg": "AVIF", "d": "WEBP", "e.JPEG": "JPEG"}
    photos = [
        replace(photo, name=name, read=lambda format=format: encoded(format=format))
        for photo, (name, format) in zip(dataset.photos, files.items(), strict=True)
    ]
    cls = replace(dataset.classes[0], flip_idx=(1, 0, 2))
    archive, [warning] = exported(Dataset((cls,), tuple(photos)), "yolo")
    assert warning.endswith("PNG: b.ppm, c.jpg.")
    found = load_dataset(archive).training_photos
    assert [photo.name for photo in found] == ["a.jpg", "b.png", "c.png", "d.webp", "e.JPEG"]
    assert found[2].read().startswith(b"\x89PNG")
    assert yaml.safe_load(zipfile.ZipFile(archive).read("data.yaml"))["flip_idx"] == [1, 0, 2]


def test_writes_to_a_stream_that_cannot_seek():
    class Pipe(io.BytesIO):
        def seek(self, *_):
            raise OSError

    export_dataset(sample(), "coco", pipe := Pipe())
    assert_same(load_dataset(io.BytesIO(pipe.getvalue())), sample())


def test_a_failed_export_leaves_the_old_file(tmp_path):
    dataset, path = sample(), tmp_path / "set.zip"
    export_dataset(dataset, "yolo", path)
    before = path.read_bytes()
    broken = replace(dataset.photos[0], name="broken", read=lambda: b"")
    with pytest.raises(ImageError):
        export_dataset(replace(dataset, photos=(broken,)), "yolo", path)
    with pytest.raises(OptionError):
        export_dataset(dataset, "voc", path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]
