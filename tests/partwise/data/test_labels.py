"""What happens to labels between the file and the dataset, whatever the format."""

import json

import numpy as np
import pytest
from tests.partwise.data.writers import encoded, zipped

from partwise.data import NO_BOX, Label, ObjectClass, clean_labels, load_dataset
from partwise.data.importing.audit_labels import count_parts
from partwise.errors import LabelError, LimitError, OptionError

PHOTO = encoded(64, 48)


def coco(*annotations, parts=("a", "b"), size=(64, 48), names=("p.jpg",), category="thing"):
    """Annotations go to the photos in turn."""
    return json.dumps(
        {
            "categories": [{"id": 7, "name": category, "keypoints": parts}],
            "images": [
                {"id": index, "file_name": name, "width": size[0], "height": size[1]}
                for index, name in enumerate(names)
            ],
            "annotations": [
                {"image_id": index % len(names), "category_id": 7, **annotation}
                for index, annotation in enumerate(annotations)
            ],
        }
    )


def load(labels, photo=PHOTO, more=None, **options):
    return load_dataset(zipped({"labels.json": labels, "p.jpg": photo, **(more or {})}), **options)


def only_label(dataset):
    [label] = dataset.photos[0].labels
    return label


def warned(dataset, *words):
    return any(all(word in line for word in words) for line in dataset.warnings)


def test_three_visibilities_are_kept_and_an_unlabelled_part_has_no_position():
    label = only_label(
        load(coco({"keypoints": [10, 10, 2, 30, 20, 1, 60, 45, 0]}, parts=list("abc")))
    )
    assert label.visibility.tolist() == [2, 1, 0]
    assert label.parts_xy[2].tolist() == [0, 0]
    assert label.box_xywh == (8, 8, 24, 14)


def test_each_file_is_mapped_through_its_own_list_of_parts():
    first = coco({"keypoints": [10, 10, 2, 20, 20, 2]}, parts=["10", "2"])
    second = coco({"keypoints": [20, 20, 2, 10, 10, 2]}, parts=["2", "10"], names=["q.jpg"])
    dataset = load(first, more={"more.json": second, "q.jpg": PHOTO})
    assert dataset.classes == (ObjectClass("thing", ("10", "2"), 7),)
    assert [p.labels[0].parts_xy.tolist() for p in dataset.photos] == [[[10, 10], [20, 20]]] * 2


def test_an_overshooting_box_is_clipped_and_an_outside_part_is_hidden():
    dataset = load(coco({"bbox": [-4, 30, 30, 30], "keypoints": [5, 40, 2, 10, 55, 2]}))
    label = only_label(dataset)
    assert label.box_xywh == (0, 30, 26, 18)
    assert label.parts_xy[1].tolist() == [10, 55] and label.visibility.tolist() == [2, 1]
    assert warned(dataset, "clipped", "p.jpg") and warned(dataset, "hidden", "p.jpg")


def test_a_label_wholly_outside_is_named_and_refused():
    inside, outside = {"bbox": [1, 1, 9, 9]}, {"bbox": [70, 1, 9, 9]}
    dataset = load(coco(inside, outside))
    assert only_label(dataset).box_xywh == (1, 1, 9, 9)
    assert warned(dataset, "wholly outside", "p.jpg")
    with pytest.raises(LabelError, match=r"p\.jpg.*wholly outside"):
        load(coco(outside))


def test_parts_are_counted_and_rare_ones_named():
    names = [f"{index}.jpg" for index in range(5)]
    annotations = [{"keypoints": [9, 9, 2, 20, 20, state]} for state in (2, 1, 0, 2)]
    labels = coco(*annotations, {"bbox": [5, 5, 15, 15]}, names=names)
    dataset = load(labels, more=dict.fromkeys(names, PHOTO))
    assert count_parts(dataset) == {"thing": {"a": 4, "b": 2}}
    assert warned(dataset, "'b' of 'thing' (2)")


def test_thin_boxes_are_accepted_and_an_odd_one_is_named():
    names = [f"{index}.jpg" for index in range(6)]
    boxes = [{"bbox": [1, 1, 60, 3]}] * 5 + [{"bbox": [1, 1, 40, 40]}]
    dataset = load(coco(*boxes, names=names), more=dict.fromkeys(names, PHOTO))
    assert sum(len(photo.labels) for photo in dataset.photos) == 6
    assert warned(dataset, "size or shape", ": 5.jpg.")


def test_a_crowd_is_ignored_and_a_photo_without_objects_is_clutter():
    labels = coco({"bbox": [1, 1, 9, 9], "iscrowd": 1}, names=["p.jpg", "empty.jpg", "gone.jpg"])
    dataset = load(labels, more={"empty.jpg": PHOTO, "unlisted.jpg": PHOTO})
    assert only_label(dataset).ignored
    assert [photo.name for photo in dataset.training_photos] == ["p.jpg", "empty.jpg"]
    assert warned(dataset, "absent", "gone.jpg") and warned(dataset, "no labels", "unlisted.jpg")


def test_spellings_of_one_name_are_merged_and_typos_reported():
    point = {"keypoints": [9, 9, 2, 20, 20, 2]}
    other = coco(point, parts=["Left Eye", "nostirl"], names=["q.jpg"], category="Thing")
    dataset = load(
        coco(point, parts=["left_eye", "nostril"]), more={"z.json": other, "q.jpg": PHOTO}
    )
    assert dataset.classes[0].parts == ("left_eye", "nostril", "nostirl")
    assert warned(dataset, "read as one", "'Left Eye' in z.json")
    assert warned(dataset, "read as one", "'Thing' in z.json")
    assert warned(dataset, "typo", "'nostirl' in z.json")


def test_like_names_in_one_list_are_meant_to_differ():
    parts = ["wing_L", "wing_R", "wing_l"]
    dataset = load(coco({"keypoints": [9, 9, 2] * 3}, parts=parts))
    assert (dataset.classes[0].parts, dataset.warnings) == (tuple(parts), ())


@pytest.mark.parametrize(
    ("orientation", "upright_xy"),
    list(
        enumerate([(10, 4), (54, 4), (54, 44), (10, 44), (4, 10), (44, 10), (44, 54), (4, 54)], 1)
    ),
)
def test_labels_on_stored_pixels_turn_with_the_photo(orientation, upright_xy):
    labels = coco({"bbox": [8, 3, 4, 2], "keypoints": [10, 4, 2]}, parts=["a"])
    label = only_label(load(labels, encoded(orientation=orientation), coordinates="stored"))
    assert tuple(label.parts_xy[0]) == upright_xy
    x, y, width, height = label.box_xywh
    assert (x + width / 2, y + height / 2) == upright_xy


class TestDeclaredSizeIsTheStoredOne:
    photo = encoded(64, 48, orientation=6)

    def test_labels_that_fit_only_upright_stay(self):
        assert only_label(load(coco({"bbox": [2, 50, 8, 12]}), self.photo)).box_xywh == (
            2,
            50,
            8,
            12,
        )

    def test_labels_that_fit_only_stored_are_turned(self):
        dataset = load(coco({"bbox": [50, 2, 12, 8]}), self.photo)
        assert only_label(dataset).box_xywh == (38, 50, 8, 12)
        assert warned(dataset, "stored", "p.jpg")

    def test_labels_that_fit_both_need_the_option(self):
        labels = coco({"bbox": [2, 2, 8, 12]})
        with pytest.raises(LabelError, match=r"p\.jpg.*'coordinates'"):
            load(labels, self.photo)
        assert only_label(load(labels, self.photo, coordinates="upright")).box_xywh == (2, 2, 8, 12)
        with pytest.raises(OptionError):
            load(labels, self.photo, coordinates="sideways")

    def test_the_upright_size_needs_no_option(self):
        dataset = load(coco({"bbox": [2, 2, 8, 12]}, size=(48, 64)), self.photo)
        assert (only_label(dataset).box_xywh, dataset.warnings) == ((2, 2, 8, 12), ())


def test_labels_follow_a_resized_photo():
    dataset = load(coco({"bbox": [100, 100, 200, 300]}, size=(640, 480)))
    assert only_label(dataset).box_xywh == (10, 10, 20, 30)
    assert warned(dataset, "resized", "p.jpg")


@pytest.mark.parametrize("size", [(48, 64), (100, 48)])
def test_a_photo_of_another_shape_than_declared_is_refused(size):
    labels = coco({"bbox": [1, 1, 9, 9]}, size=size)
    with pytest.raises(LabelError, match=r"'p\.jpg' is 64×48"):
        load(labels)
    assert only_label(load(labels, coordinates="upright")).box_xywh == (1, 1, 9, 9)


def test_geometry_is_read_and_checked():
    labels = coco({"keypoints": [9, 9, 2, 20, 20, 2]})
    matrix, shape = [500, 0, 32, 0, 500, 24, 0, 0, 1], [[0, 0, 0], [1, 2, 3]]

    def with_geometry(matrix, shape):
        document = {"camera_matrix": matrix, "parts_xyz_mm": {"thing": shape}}
        return load(labels, more={"geometry.json": json.dumps(document)})

    dataset = with_geometry(matrix, shape)
    assert dataset.camera_matrix == tuple(matrix)
    assert dataset.classes[0].parts_xyz_mm == ((0, 0, 0), (1, 2, 3))
    with pytest.raises(LabelError, match="has 2 parts"):
        with_geometry(matrix, shape[:1])
    with pytest.raises(LabelError, match="by rows"):
        with_geometry([500, 0, 0, 0, 500, 0, 32, 24, 1], shape)


@pytest.mark.parametrize(("step", "stray"), [((0, 0, 0), 0), ((9, 0, 0), 0), ((31, -17, 8), 0.1)])
def test_geometry_on_one_line_is_refused(step, stray):
    def with_stray(offset):
        shape = 50.0 + np.outer(range(4), step) + np.outer([0, 1, 0, 0], [0, 0, offset])
        document = json.dumps({"parts_xyz_mm": {"thing": shape.tolist()}})
        labels = coco({"keypoints": [9, 9, 2, 20, 20, 2] * 2}, parts=list("abcd"))
        return load(labels, more={"geometry.json": document})

    with pytest.raises(LabelError, match="'thing' lie on one line"):
        with_stray(stray)
    if any(step):
        assert with_stray(5).classes[0].parts_xyz_mm


@pytest.mark.parametrize(
    ("labels", "error", "words"),
    [
        (coco({"keypoints": [1, 1, 2]}), LabelError, "annotation 1: there are 3 keypoint values"),
        (coco({"keypoints": [1, 1, 2, 1, 1, 3]}), LabelError, "visibility 3"),
        (coco({"bbox": [1, 1, 9, 9], "category_id": 1}), LabelError, "no category has the id 1"),
        (coco(parts=["a", "a"]), LabelError, "'a' of 'thing' twice"),
        (coco(category="a\0"), LabelError, "control character"),
        (coco(category="a" * 201), LimitError, "200 characters"),
        (coco(parts=list(map(str, range(501)))), LimitError, "501 parts"),
        (coco(*[{"bbox": [1, 1, 9, 9]}] * 2001), LimitError, "2,001 objects"),
        ("[" * 100_000, LimitError, "nested"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_bad_labels_are_refused(labels, error, words):
    with pytest.raises(error, match=words):
        load(labels)


class TestCleanLabels:
    def clean(self, name="pen", box=NO_BOX, xy=((10, 10), (30, 60)), visibility=(2, 2)):
        label = Label(name, box, np.array(xy, float), np.array(visibility))
        classes = [ObjectClass("pen", ("tip", "cap"))]
        return clean_labels([label], classes, name="p.jpg", width=64, height=48)

    def test_derives_a_box_and_warns(self):
        [label], [warning] = self.clean()
        assert label.box_xywh == (5, 5, 30, 43) and "p.jpg" in warning

    def test_gives_a_lone_part_a_box(self):
        [label], _ = self.clean(visibility=(2, 0))
        assert label.box_xywh == pytest.approx((7.6, 7.6, 4.8, 4.8))

    def test_turns_a_box_drawn_backwards(self):
        assert self.clean(box=(30, 30, -20, -10))[0][0].box_xywh == (10, 20, 20, 10)

    @pytest.mark.parametrize(
        "wrong",
        [
            {"name": "mug"},
            {"xy": [(1, 1)]},
            {"xy": [(1, 1), (np.nan, 1)]},
            {"visibility": (2, 5)},
            {"visibility": (0, 0)},
            {"box": (100, 1, 9, 9)},
            {"box": (1, 1, np.inf, 9)},
        ],
    )
    def test_refuses(self, wrong):
        with pytest.raises(LabelError, match=r"p\.jpg"):
            self.clean(**wrong)
