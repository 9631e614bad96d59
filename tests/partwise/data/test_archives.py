"""Zips and folders: finding photos, keeping splits, and the limits."""

import io
import tracemalloc
import zipfile

import numpy as np
import pytest
from tests.partwise.data.writers import (
    WRITERS,
    assert_same,
    encoded,
    imglab_of,
    random_dataset,
    with_photos,
    write,
    zipped,
)

from partwise.data import load_dataset
from partwise.errors import ArchiveError, ImageError, LabelError, LimitError, PartwiseError

PHOTO = encoded()
ROW = "0 0.5 0.5 0.2 0.2\n"


def load(files, *photos):
    return load_dataset(zipped(files | dict.fromkeys(photos, PHOTO)))


def splits(dataset):
    return {photo.name: photo.split for photo in dataset.photos}


@pytest.mark.parametrize("format", ["coco", "yolo", "cvat", "deeplabcut"])
def test_a_folder_a_zip_and_a_label_file_give_the_same(format, tmp_path):
    dataset = random_dataset(0)
    files = with_photos(dataset, WRITERS[format](dataset))
    write(tmp_path / "set", files)
    (tmp_path / "upload").write_bytes(zipped(files).getvalue())
    for source in ("set", "upload", f"set/{next(iter(files))}"):
        assert_same(load_dataset(str(tmp_path / source)), dataset)


def test_a_label_file_is_read_alone_and_finds_photos_beside_its_folder(tmp_path):
    files = {"labels/train.xml": imglab_of("a.jpg"), "labels/test.xml": imglab_of("b.jpg")}
    write(tmp_path, files | {"images/a.jpg": PHOTO, "images/b.jpg": PHOTO})
    (tmp_path / "images/loop").symlink_to(tmp_path / "images")
    assert splits(load_dataset(tmp_path / "labels/train.xml")) == {"a.jpg": "train"}
    assert splits(load_dataset(tmp_path)) == {"a.jpg": "train", "b.jpg": "test"}


@pytest.mark.parametrize(
    "files",
    [
        {"train.xml": imglab_of("a.jpg"), "test_hard.xml": imglab_of("b.jpg")},
        {"faces_train2017.xml": imglab_of("a.jpg", "b.jpg"), "faces_Test.xml": imglab_of("b.jpg")},
        {"train/x.xml": imglab_of("a.jpg"), "testing/x.xml": imglab_of("b.jpg")},
        {"all.xml": imglab_of("a.jpg", "b.jpg"), "ImageSets/Main/test.txt": "b\n"},
        {"a.txt": ROW, "b.txt": ROW, "test.txt": "data/obj/b.jpg\n", "val.txt": ""},
    ],
)
def test_a_test_split_is_never_trained_on(files):
    dataset = load(files, "a.jpg", "b.jpg")
    assert splits(dataset) == {"a.jpg": "train", "b.jpg": "test"}
    assert [photo.name for photo in dataset.training_photos] == ["a.jpg"]


def test_yolo_config_names_the_split_of_any_folder():
    config = "names: [x]\ntrain: images/first\nval: images/first\ntest: ../images/held\n"
    files = {"data.yaml": config, "labels/first/a.txt": ROW, "labels/held/a.txt": ROW}
    dataset = load(files, "images/first/a.jpg", "images/held/a.jpg")
    assert splits(dataset) == {"first/a.jpg": "train", "held/a.jpg": "test"}


def test_namesakes_are_told_apart_by_their_folders():
    files = {"a.xml": imglab_of(r"D:\x\one\p.jpg"), "b.xml": imglab_of("/home/two/p.jpg", left=5)}
    dataset = load(files, "one/p.jpg", "two/p.jpg")
    assert {p.name: p.labels[0].box_xywh[0] for p in dataset.photos} == {
        "one/p.jpg": 1,
        "two/p.jpg": 5,
    }


@pytest.mark.parametrize("present", [["one/p.jpg"], ["one/p.jpg", "two/p.jpg"]])
def test_an_absent_photo_does_not_take_a_namesake(present):
    dataset = load(
        {"a.xml": imglab_of(*present), "b.xml": imglab_of("three/p.jpg", left=5)}, *present
    )
    assert all(photo.labels[0].box_xywh[0] == 1 for photo in dataset.photos)
    assert "three/p.jpg" in dataset.warnings[0]


def test_labels_of_one_split_do_not_take_a_photo_of_another():
    files = {"labels/val/1.txt": ROW, "labels/val/2.txt": ROW}
    dataset = load(files, "images/train/1.jpg", "images/val/2.jpg")
    assert [photo.labelled for photo in dataset.photos] == [False, True]


def test_an_ambiguous_name_is_refused_with_its_candidates():
    with pytest.raises(LabelError, match=r"one/p\.jpg, two/p\.jpg"):
        load({"a.xml": imglab_of("p.jpg")}, "one/p.jpg", "two/p.jpg")


def test_two_files_that_disagree_are_refused_by_name():
    assert (
        len(load({"a.xml": imglab_of("p.jpg"), "b.xml": imglab_of("p.jpg")}, "p.jpg").photos) == 1
    )
    with pytest.raises(LabelError, match=r"'a\.xml' and 'b\.xml'"):
        load({"a.xml": imglab_of("p.jpg"), "b.xml": imglab_of("p.jpg", left=5)}, "p.jpg")


def test_paths_in_labels_never_lead_out_of_the_dataset(tmp_path):
    write(
        tmp_path,
        {"private.jpg": PHOTO, "set/a.xml": imglab_of("../private.jpg", tmp_path / "private.jpg")},
    )
    with pytest.raises(LabelError, match="None of the photos"):
        load_dataset(tmp_path / "set")
    assert list(splits(load({}, "../../up.jpg", "/root.jpg"))) == ["root.jpg", "up.jpg"]


def test_utf8_names_without_their_flag_are_read():
    data = zipped({"a.xml": imglab_of("é.jpg"), "XX.jpg": PHOTO}).getvalue()
    dataset = load_dataset(io.BytesIO(data.replace(b"XX.jpg", "é.jpg".encode())))
    assert dataset.training_photos[0].name == "é.jpg"


def test_photos_alone_are_an_unlabelled_dataset():
    dataset = load({"notes.txt": "Monday"}, "train/a.jpg", "test/b.jpg")
    assert (len(dataset.photos), dataset.classes, dataset.training_photos) == (2, (), ())
    assert "notes.txt" in dataset.warnings[0]


def test_labels_in_no_known_format_are_refused_with_what_was_found():
    with pytest.raises(LabelError, match=r"Files found: points\.csv, a\.jpg"):
        load({"points.csv": "file,x,y\na.jpg,1,2\n"}, "a.jpg")
    with pytest.raises(LabelError, match="Files found: none"):
        load({})


def test_cut_off_photos_are_refused_by_name():
    with pytest.raises(ImageError, match=r"images/p\.jpg.*images/q\.jpg"):
        load(
            {"a.xml": imglab_of("p.jpg"), "images/p.jpg": PHOTO[:-30], "images/q.jpg": PHOTO[:-30]}
        )


def test_xml_entities_are_refused():
    with pytest.raises(LabelError, match="entities"):
        load({"a.xml": "<!DOCTYPE d [<!ENTITY e 'p.jpg'>]>" + imglab_of("&e;")}, "p.jpg")


def test_what_is_no_zip_is_refused(tmp_path):
    whole = zipped({"a.jpg": PHOTO}).getvalue()
    for source in (io.BytesIO(PHOTO), io.BytesIO(whole[:-30]), tmp_path / "missing"):
        with pytest.raises(ArchiveError):
            load_dataset(source)


def test_damaged_zips_give_a_dataset_or_our_error():
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.xml", imglab_of("é.jpg"))
        archive.writestr("é.jpg", PHOTO)
    rng, refused = np.random.default_rng(0), 0
    for _ in range(500):
        data = bytearray(buffer.getvalue())
        data[rng.integers(len(data))] = rng.integers(256)
        try:
            assert load_dataset(io.BytesIO(data)).photos[0].read() == PHOTO
        except PartwiseError:
            refused += 1
    assert refused > 250


@pytest.mark.parametrize(
    ("name", "size", "words"),
    [("a.bin", 33 << 30, "unpacks"), ("a.json", 1 << 30, "a.json"), ("b.jpg", 1 << 30, "b.jpg")],
)
def test_sizes_past_the_limits_are_refused_before_unpacking(name, size, words):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("a.jpg", PHOTO)
        archive.writestr(name, b"")
        archive.getinfo(name).file_size = size
    with pytest.raises(LimitError, match=words):
        load_dataset(buffer)


def test_nesting_and_counts_past_the_limits_are_refused(monkeypatch, tmp_path):
    with pytest.raises(LimitError, match="folders deep"):
        load({}, "d/" * 33 + "a.jpg")
    monkeypatch.setattr("partwise.data.files.MAX_ARCHIVE_ENTRIES", 2)
    write(tmp_path, files := dict.fromkeys(["a.jpg", "b.jpg", "c.jpg"], PHOTO))
    for source in (tmp_path, zipped(files)):
        with pytest.raises(LimitError, match="more than 2 files"):
            load_dataset(source)


@pytest.mark.parametrize("zip64", [False, True])
def test_too_many_entries_are_refused_before_the_directory_is_read(zip64, monkeypatch):
    monkeypatch.setattr("partwise.data.files.MAX_ARCHIVE_ENTRIES", 2)
    if zip64:
        monkeypatch.setattr(zipfile, "ZIP_FILECOUNT_LIMIT", 1)
    data = zipped(dict.fromkeys("abc", b"")).getvalue()
    assert (b"PK\6\6" in data) == zip64
    with pytest.raises(LimitError, match="more than 2 files"):
        load_dataset(data.replace(b"PK\1\2", b"none"))  # with no directory to read


def test_photos_are_not_kept_in_memory():
    archive = zipped({f"{index}.jpg": PHOTO + bytes(200_000) for index in range(100)})
    load({}, "warm.jpg")
    tracemalloc.start()
    dataset = load_dataset(archive)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(dataset.photos[99].read()) > 200_000 and peak < 2_000_000


@pytest.mark.parametrize("name", ["set.tar.gz", "set.TGZ", "set.7z", "set.rar"])
def test_another_kind_of_archive_is_not_read_as_labels(name, tmp_path):
    write(tmp_path, {name: bytes(range(256)), "a.jpg": PHOTO})
    with pytest.raises(ArchiveError, match="not a zip"):
        load_dataset(tmp_path / name)


def test_a_photo_is_not_read_as_labels(tmp_path):
    write(tmp_path, {"a.JPG": PHOTO})
    with pytest.raises(LabelError, match="JPG' is a photo"):
        load_dataset(tmp_path / "a.JPG")


@pytest.mark.parametrize("name", ["set.zip", "set.tar.gz"])
@pytest.mark.parametrize("beside", [{}, {"README.txt": "Our set."}])
def test_an_archive_within_is_named_with_the_fix(name, beside, tmp_path):
    files = {name: zipped({"a.jpg": PHOTO}).getvalue(), **beside}
    write(tmp_path, files)
    for source in (zipped(files), tmp_path):
        with pytest.raises(ArchiveError, match=f"not opened: {name}. Unpack"):
            load_dataset(source)


def test_a_zip_may_be_bytes_and_a_dataset_prints_briefly():
    dataset = load_dataset(zipped({"a.xml": imglab_of("p.jpg"), "p.jpg": PHOTO}).getvalue())
    assert repr(dataset) == "Dataset(classes=['object'], photos=1, training_photos=1, warnings=0)"


@pytest.mark.parametrize("source", [None, 3, ["a.zip", "b.zip"], {"images": []}])
def test_what_is_no_source_is_refused(source):
    with pytest.raises(ArchiveError, match="Give its path"):
        load_dataset(source)


def test_a_piece_of_an_export_points_to_the_whole(tmp_path):
    write(tmp_path, {"images/train/1.jpg": PHOTO, "labels/a.xml": imglab_of("1.jpg")})
    write(tmp_path, {"config.yaml": "Task: reach"})
    for piece in ("images", "images/train"):
        [warning] = load_dataset(tmp_path / piece).warnings
        assert warning.endswith(f"give the one above: {tmp_path}.")
    for piece, advice in (("labels", "holds both"), ("config.yaml", "the project's folder")):
        with pytest.raises(LabelError, match=advice):
            load_dataset(tmp_path / piece)
