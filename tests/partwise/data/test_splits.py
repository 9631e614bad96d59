"""Which photos are test photos, which files count, and when folders are classes."""

import pytest
from tests.partwise.data.writers import coco_of, encoded, imglab_of, loaded, objects, warned, write

import partwise
from partwise.data import load_dataset
from partwise.errors import FoldersUnconfirmedError, LabelError, TooFewExamplesError

ROW = "0 0.5 0.5 0.2 0.2\n"
A, B = imglab_of("a.jpg"), imglab_of("b.jpg")


def held_out(dataset):
    return [photo.name.rpartition("/")[2] for photo in dataset.photos if photo.split == "test"]


@pytest.mark.parametrize(
    ("files", "is_test", "named"),
    [
        ({"train.xml": A, "test.xml": B}, True, None),
        ({"instances_val2017.xml": A, "instances_test2017.xml": B}, True, None),
        ({"train_set/x.xml": A, "Test images/x.xml": B}, True, None),
        ({"line_a.xml": A, "pressure_test.xml": B}, False, "pressure_test.xml"),
        ({"line_a.xml": A, "test_tubes.xml": B}, False, "test_tubes.xml"),
        ({"all.xml": imglab_of("a.jpg", "b.jpg"), "leak_test.txt": "b.jpg"}, False, "leak_test"),
        ({"train.xml": A, "pressure_test.xml": B}, True, "pressure_test.xml"),
        ({"mice.xml": A, "mice_test.xml": B}, True, "mice_test.xml"),
        ({"line_a.xml": A, "test.xml": B}, True, "test.xml"),
        ({"monday/x.xml": A, "test/x.xml": B}, True, "test/"),
    ],
)
def test_a_split_is_never_guessed_silently(files, is_test, named):
    dataset = loaded(files, "a.jpg", "b.jpg")
    assert held_out(dataset) == ["b.jpg"] * is_test
    assert warned(dataset, "test split", named) if named else not dataset.warnings


YOLO = {"labels/one/a.txt": ROW, "labels/one/two/b.txt": ROW}
IMAGES = "images/one/a.jpg", "images/one/two/b.jpg"


@pytest.mark.parametrize(
    ("sources", "lists"),
    [
        ("train: images/one\ntest: images/one/two", {}),
        ("path: /content/set\ntrain: [images/one]\ntest: /content/set/images/one/two/", {}),
        ("train: images/one\ntest: D:\\set\\images\\one\\two", {}),
        ("train: images\ntest: held.txt", {"held.txt": "./images/one/two/b.jpg\n"}),
        (
            "train: test.txt\nval: test.txt\ntest: [lists/train.txt]",
            {"test.txt": "data/images/one/a.jpg", "lists/train.txt": "b.jpg"},
        ),
    ],
)
def test_the_splits_of_data_yaml_are_honoured(sources, lists):
    dataset = loaded({"data.yaml": f"names: [x]\n{sources}", **YOLO, **lists}, *IMAGES)
    assert held_out(dataset) == ["b.jpg"] and len(objects(dataset)) == 2
    assert not warned(dataset, "passed over")


def test_a_test_split_that_is_absent_is_reported():
    dataset = loaded(
        {"data.yaml": "names: [x]\ntrain: images\ntest: ../test/images", **YOLO}, *IMAGES
    )
    assert not held_out(dataset) and warned(dataset, "absent", "../test/images")


@pytest.mark.parametrize(
    "content",
    [
        coco_of({"bbox": [1, 1, 9, 9]})
        | {"images": [{"id": 1, "file_name": "p.jpg", "split": "test"}]},
        "<annotations><image name='p.jpg' subset='Test'/></annotations>",
        "<annotations><meta><project><tasks><task><id>4</id><subset>test</subset></task></tasks>"
        "</project></meta><image name='p.jpg' task_id='4'/></annotations>",
        [{"data": {"image": "p.jpg", "split": "test"}, "annotations": [{"result": []}]}],
        {"p": {"filename": "p.jpg", "regions": [], "file_attributes": {"Subset": "test"}}},
        "filename,xmin,ymin,xmax,ymax,split\np.jpg,1,1,9,9,TEST",
    ],
)
def test_a_declared_split_comes_before_the_files_name(content):
    name = (
        "train.json"
        if not isinstance(content, str)
        else f"train.{'xml' if '<' in content else 'csv'}"
    )
    assert held_out(loaded({name: content}, "p.jpg")) == ["p.jpg"]


def test_a_test_photo_that_is_a_training_photo_is_reported():
    photo = encoded()
    dataset = loaded({"train.xml": A, "test.xml": B, "a.jpg": photo, "b.jpg": photo})
    assert warned(dataset, "copies", "b.jpg (of a.jpg)")


def test_labels_that_data_yaml_does_not_name_are_passed_over(tmp_path):
    files = {"data.yaml": "names: [x]\ntrain: images/train\ntest:", "labels/test/t.txt": ROW}
    files |= {"labels/train/a.txt": ROW, "guesses/n.txt": "9 9 9 9 9", "old/labels/b.txt": ROW}
    photos = ["images/train/a.jpg", "images/train/b.jpg", "images/test/t.jpg", "guesses/n.jpg"]
    write(tmp_path, files | dict.fromkeys(photos, encoded()))
    for source, wanted in ((tmp_path / "data.yaml", ["a"]), (tmp_path, ["a", "t"])):
        dataset = load_dataset(source)
        assert [photo.name[-5] for photo in dataset.photos if photo.labelled] == wanted
        assert warned(dataset, "passed over", "guesses/n.txt", "old/labels/b.txt")


def test_what_a_tool_generated_counts_only_where_nothing_else_does():
    predictions = {"runs/pose/predict/labels/a.txt": "0 .2 .2 .1 .1", "classes.txt": "x"}
    dataset = loaded(predictions | {"a.txt": ROW}, "a.jpg", "runs/pose/predict/a.jpg")
    assert objects(dataset) == [("x", (80, 40, 40, 20), {})] and len(dataset.photos) == 1
    assert warned(dataset, "runs/pose")
    assert objects(loaded(predictions, "a.jpg")) == [("x", (30, 15, 20, 10), {})]
    table = "bodyparts,n,n\ncoords,x,y\nlabeled-data/v/a.jpg,{},20"
    files = {"labeled-data/v/CollectedData_me.csv": table.format(30)}
    files["training-datasets/iteration-0/set/CollectedData_me.csv"] = table.format(90)
    dataset = loaded(files, "labeled-data/v/a.jpg", "labeled-data/v_labeled/a.jpg")
    assert [photo.labels[0].parts_xy[0, 0] for photo in dataset.photos] == [30]


SORTED = "train/cup/10.jpg", "train/cup/2.jpg", "train/pen/1.jpg", "test/Pen/1.jpg"


def test_folders_are_classes_when_asked():
    dataset = loaded({"sizes.csv": "a,b"}, *SORTED, folders_as_classes=True)
    assert [(photo.name, photo.labels[0].class_name) for photo in dataset.photos] == [
        ("train/cup/2.jpg", "cup"),
        ("train/cup/10.jpg", "cup"),
        ("train/pen/1.jpg", "pen"),
        ("test/Pen/1.jpg", "pen"),
    ]
    assert held_out(dataset) == ["1.jpg"] and objects(dataset)[0][1] == (0, 0, 200, 100)


def test_folders_are_no_classes_unasked():
    dataset = loaded({}, *SORTED)
    assert dataset.classes == () and warned(dataset, "folders_as_classes", "cup")
    with pytest.raises(FoldersUnconfirmedError) as refusal:
        loaded({"README.txt": "Sorted."}, *SORTED, folders_as_classes=None)
    assert {folder.lower() for folder in refusal.value.folders} == {"cup", "pen"}
    assert loaded({"clip.mp4": b""}, *SORTED, folders_as_classes=None).classes == ()
    labelled = loaded({"a.xml": imglab_of(SORTED[0])}, *SORTED, folders_as_classes=True)
    assert [cls.name for cls in labelled.classes] == ["object"]


def test_training_a_categoriser_asks_for_the_folders():
    with pytest.raises(TooFewExamplesError, match="'cup' is labelled in 2"):
        partwise.train(loaded({}, *SORTED), kind="categoriser")


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("cup/CollectedData_me.h5", "as CSV too"),
        ("labels.v001.nwb", "as COCO"),
        ("points.xlsx", "as CSV"),
        ("cup/RoiSet.zip", "XY coordinates"),
    ],
)
def test_labels_that_are_not_read_are_not_taken_for_none(name, advice):
    with pytest.raises(LabelError, match=f"{name}.*{advice}"):
        loaded({name: b"\x89HDF"}, *SORTED)


def test_a_video_with_only_h5_labels_is_reported():
    table = "bodyparts,n,n\ncoords,x,y\nv/a.jpg,9,9"
    files = {
        "v/CollectedData_me.csv": table,
        "v/CollectedData_me.h5": "",
        "w/CollectedData_me.h5": "",
    }
    assert warned(loaded(files, "v/a.jpg", "w/b.jpg"), "CSV too", ": w/CollectedData_me.h5.")
