"""Small files in the layouts that real users' files have, against their known values."""

import pytest
from tests.partwise.data.writers import objects

from partwise.data import load_dataset
from partwise.errors import LabelError

TIP_AND_BASE = 3, "object", {"tip": (100, 80), "base": (200, 160)}
# The count of objects, and the first one's class and its box, its parts or their count.
READ = {
    "box_csv": (3, "bolt", (50, 60, 150, 120)),
    "cvat_coco_mask": (1, "pen", 0),
    "cvat_coco_rotation": (1, "pen", (95, 10, 10, 80)),
    "cvat_points_one_label": (3, "mark", 3),
    "dlc_generated_copy": (3, "object", {"nose": (109, 80), "tail": (200, 160)}),
    "dlc_stray_likelihood": (1, "object", 2),
    "dlc_unnamed_header": (3, "object", 2),
    "imagej_points": (3, "object", {"1": (100.5, 80), "2": (200, 160.25), "3": (120, 220)}),
    "imglab_utf8": (2, "Käfer", 0),
    "label_studio_min_twice": (3, "tag", 0),
    "label_studio_unlinked": (1, "chick", 2),
    "labelme_box_and_polygon": (3, "wedge", 3),
    "makesense_points": TIP_AND_BASE,
    "stereomorph": TIP_AND_BASE,
    "tps_curves": (3, "object", 8),
    "via": TIP_AND_BASE,
    "yolo_confidence_flags": (3, "m", 2),
    "yolo_labels_txt": (3, "nut", 0),
    "yolo_polygon": (1, "pen", (120, 50, 80, 50)),
    "yolo_unlisted_folder": (3, "bolt", 0),
    "yolo_unlisted_folder/data.yaml": (3, "bolt", 0),
}
# Something of each photo.
BY_PHOTO = {
    "dlc_visible_column": (lambda photo: photo.labels[0].visibility[1], [2, 1, 0]),
    "label_studio_two_images": (lambda photo: len(photo.labels), [1, 1]),
    "labelme_renumbered": (lambda photo: photo.labels[0].box_xywh[0], [10, 110, 210]),
    "tps_not_yet_digitised": (lambda photo: photo.labelled, [True, False]),
    "yolo_flags_0_1": (lambda photo: photo.labels[0].visibility.tolist(), [[2] * 4] * 20),
    "yolo_padded_classes": (lambda photo: [len(x.visibility) for x in photo.labels], [[3, 2]] * 3),
    "yolo_test_list": (lambda photo: photo.split, ["train", "test"]),
}
REFUSED = {
    "dlc_h5_only": "as CSV too",
    "label_studio_coco": "as JSON",
    "tps_millimetres": "millimetres",
    "yolo_bad_rows": r"d\.txt.*e\.txt",
}


@pytest.mark.parametrize("case", [*READ, *BY_PHOTO, *REFUSED])
def test_case(shared, case):
    if case in REFUSED:
        with pytest.raises(LabelError, match=REFUSED[case]):
            load_dataset(shared / "cases" / case)
        return
    dataset = load_dataset(shared / "cases" / case)
    if case in BY_PHOTO:
        measure, wanted = BY_PHOTO[case]
        assert list(map(measure, dataset.photos)) == wanted
    else:
        count, class_name, detail = READ[case]
        (name, box, parts), *_ = found = objects(dataset)
        assert (len(found), name) == (count, class_name) and detail in (box, parts, len(parts))
        assert not any(label.ignored for photo in dataset.photos for label in photo.labels)
