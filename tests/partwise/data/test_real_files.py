"""Real exports of each tool, against the counts that their labels are known to hold."""

import shutil

import numpy as np
import pytest

from partwise.data import load_dataset
from partwise.data.files import list_folder
from partwise.data.images import open_picture
from partwise.data.importing.read_files import read_files
from partwise.data.importing.resolve_paths import PathResolver
from partwise.data.warning_log import WarningLog
from partwise.errors import LabelError

# In the label files: photos, objects and labelled parts. Then the photos that are present.
COUNTS = {
    "coco_keypoints_cvat_wagon_door": (428, 642, 2568, 1),
    "coco_keypoints_cocoannotator_pliers": (290, 290, 1450, 0),
    "coco_keypoints_mmpose_zebra": (2, 2, 18, 2),
    "coco_roboflow_boxes_sharks": (10, 60, 0, 10),
    "coco_roboflow_boxes_gauge": (15, 38, 0, 4),
    "cvat_skeleton_pen_mouse": (2, 4, 18, 0),
    "cvat_skeleton_datumaro": (2, 4, 9, 2),
    "cvat_points_estop": (19, 19, 95, 2),
    "labelstudio_keypoints_parented": (1, 1, 3, 0),
    "labelstudio_keypoints_loose": (1, 2, 0, 0),
    "labelme_group_id_xanylabeling": (1, 1, 16, 0),
    "labelme_points_dog_cat": (1, 2, 7, 1),
    "labelme_primitives": (1, 5, 0, 1),
    "yolo_pose_salmon": (5, 5, 100, 5),
    "yolo_pose_datumaro_3values": (1, 1, 3, 1),
    "yolo_pose_datumaro_2values": (1, 1, 3, 1),
    "voc_roboflow_chess": (3, 22, 0, 3),
    "voc_labelimg": (2, 22, 0, 2),
    "voc_parts_datumaro": (1, 2, 1, 1),
    "dlib_imglab_faces": (4 + 5, 18 + 25, 1224, 0),
    "dlc_single_openfield": (116, 116, 464, 4),
    "dlc_single_reaching": (55, 55, 233, 2),
    "dlc_multi_sleap": (
        4 + 4,
        5 + 5 + 2,
        13 + 13 + 4,
        0,
    ),  # its two files can't be imported together
    "tps_fly_wings": (58, 58, 696, 12),
    "images_exif": (0, 0, 0, 8),
    "images_pngsuite": (0, 0, 0, 8),
    "images_pillow": (0, 0, 0, 11),
    "images_heic": (0, 0, 0, 3),
}


def read(folder):
    log = WarningLog()
    files = list_folder(folder)
    resolver = PathResolver(name for name, file in files.items() if file.is_photo)
    label_files = read_files(files, resolver, log).label_files
    records = [record for parsed in label_files for record in parsed.records]
    return records, [raw for record in records for raw in record.labels], " ".join(log.lines())


@pytest.mark.parametrize("name", COUNTS)
def test_counts(shared, name):
    records, labels, _ = read(shared / "formats" / name)
    n_parts = sum(np.count_nonzero(raw.parts[:, 2]) for raw in labels)
    assert (len(records), len(labels), n_parts) == COUNTS[name][:3]


@pytest.mark.parametrize("name", [name for name, counts in COUNTS.items() if counts[3]])
def test_imports_when_zipped_as_it_is(shared, name, tmp_path):
    from_folder = load_dataset(shared / "formats" / name)
    from_zip = load_dataset(shutil.make_archive(tmp_path / "set", "zip", shared / "formats", name))
    assert len(from_zip.photos) == COUNTS[name][3]
    assert (from_zip.classes, from_zip.warnings) == (from_folder.classes, from_folder.warnings)
    for photo in from_zip.photos:
        assert open_picture(photo.read()).pixels().shape == (photo.height, photo.width, 3)


def test_cvat_ties_skeletons_to_boxes_and_orders_their_parts(shared):
    _, labels, _ = read(shared / "formats/cvat_skeleton_pen_mouse")
    assert sorted((raw.class_name, "".join(raw.part_names)) for raw in labels) == [
        ("mouse", "123456"),
        *[("pen", "1234")] * 3,
    ]
    assert sum((raw.parts[:, 2] == 1).sum() for raw in labels) == 5
    for raw in labels:
        centre = raw.parts[:, :2].mean(axis=0)
        assert (centre > raw.box_xyxy[:2]).all() and (centre < raw.box_xyxy[2:]).all()


def test_loose_points_are_reported(shared):
    *_, warnings = read(shared / "formats/labelstudio_keypoints_loose")
    assert "'keypoint_label1' in data.json" in warnings and "'keypoint_label2'" in warnings


def test_points_join_the_animal_that_they_lie_in(shared):
    dataset = load_dataset(shared / "formats/labelme_points_dog_cat/json/img_dog_cat.json")
    dog, cat = dataset.photos[0].labels
    assert dog.parts_xy[:, 0].max() < 350 < 400 < cat.parts_xy[:, 0].min()


def test_two_tables_of_the_same_photos_are_read_one_at_a_time(shared):
    folder = shared / "formats/dlc_multi_sleap"
    with pytest.raises(LabelError, match=r"CollectedData_LM\.csv.*madlc_testdata\.csv"):
        load_dataset(folder)
    for table in folder.rglob("*.csv"):
        assert [photo.labelled for photo in load_dataset(table).photos] == [True, True, False, True]


def test_roboflow_splits_are_kept_and_its_parent_is_no_class(shared):
    dataset = load_dataset(shared / "formats/coco_roboflow_boxes_sharks")
    assert [photo.split for photo in dataset.photos] == ["train"] * 7 + ["valid"] * 2 + ["test"]
    assert [cls.category_id for cls in dataset.classes] == [1, 2, 3]


def test_tps_counts_y_from_the_bottom(shared):
    photo = load_dataset(shared / "formats/tps_fly_wings").photos[0]
    assert photo.labels[0].parts_xy[0].tolist() == [290, photo.height - 108]


def test_real_exif_photos_all_show_one_picture(shared):
    first, *rest = (
        open_picture(p).pixels(0.25) for p in (shared / "formats/images_exif").glob("*.jpg")
    )
    assert all(np.abs(first.astype(int) - other).mean() < 12 for other in rest)


@pytest.mark.parametrize("name", ["16bit.cropped.tif", "16bit.MM.cropped.tif"])
def test_a_narrow_sixteen_bit_range_keeps_its_contrast(shared, name):
    pixels = open_picture(shared / "formats/images_pillow" / name).pixels()
    assert np.ptp(pixels) == 255 and len(np.unique(pixels)) > 100


def test_the_primary_picture_of_a_heic_is_used(shared):
    assert open_picture(shared / "formats/images_heic/zPug_3.heic").pixels().shape == (64, 64, 3)
