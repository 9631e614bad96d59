"""Turned boxes and polygons, from each tool's files and through exports."""

import io
import json
import zipfile
from dataclasses import astuple, replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partwise import load_dataset
from partwise.arrays import to_xy
from partwise.data import NO_BOX, Label, ObjectClass, clean_labels, export_dataset
from partwise.errors import LabelError
from partwise.turned_box import TurnedBox

PNG = cv2.imencode(".png", np.zeros((200, 400), np.uint8))[1].tobytes()
BOX = TurnedBox(150, 100, 120, 40, 30)
XY = to_xy(BOX.corners)
DISC = 40 * np.exp(2j * np.pi * np.arange(24) / 24)
SCREW = np.array([-50 - 14j, -36 - 14j, -36 - 6j, 50 - 6j, 50 + 6j, -36 + 6j, -36 + 14j, -50 + 14j])


def load(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in ({"images/a.png": PNG} | files).items():
            archive.writestr(name, json.dumps(content) if isinstance(content, dict) else content)
    return load_dataset(buffer.getvalue())


def coco(*annotations):
    listed = [{"image_id": 1, "category_id": 1, **each} for each in annotations]
    images, categories = [{"id": 1, "file_name": "a.png"}], [{"id": 1, "name": "bolt"}]
    return {"a.json": {"images": images, "categories": categories, "annotations": listed}}


def polygon(points, angle_deg=0):
    placed = 200 + 100j + points * np.exp(1j * np.radians(angle_deg))
    return {"segmentation": [to_xy(placed).ravel().tolist()]}


def spaced(xy):
    return " ".join(map(str, np.ravel(xy)))


def boxes_of(dataset):
    return [label.turned_box for label in dataset.photos[0].labels]


STUDIO = {"x": XY[0, 0] / 4, "y": XY[0, 1] / 2, "width": 30, "height": 20, "rotation": 30}
REGION = {"id": "r", "type": "rectanglelabels", "original_width": 400, "original_height": 200}
VIA = {"name": "polygon", "all_points_x": [*XY[:, 0]], "all_points_y": [*XY[:, 1]]}
FILES = {
    "yolo": {"data.yaml": "names: [bolt]", "labels/a.txt": f"0 {spaced(XY / (400, 200))}"},
    "dota": {"labelTxt/a.txt": f"imagesource:x\r\ngsd:null\r\n{spaced(XY[::-1])} bolt 0\r\n"},
    "dota with no header": {"a.txt": f"{spaced(np.roll(XY, 1, axis=0))} bolt"},
    "coco polygon": coco({"bbox": [88, 52, 124, 96], "segmentation": [[*XY.ravel()]]}),
    "coco rotation": coco({"bbox": [90, 80, 120, 40], "attributes": {"rotation": 30}}),
    "cvat": {
        "a.xml": '<annotations><image name="a.png" width="400" height="200"><box label="bolt" '
        'xtl="130" ytl="40" xbr="170" ybr="160" rotation="120"/></image></annotations>'
    },
    "label studio": {
        "a.json": {
            "data": {"image": "a.png"},
            "annotations": [
                {"result": [REGION | {"value": STUDIO | {"rectanglelabels": ["bolt"]}}]}
            ],
        }
    },
    "labelme": {
        "a.json": {
            "imagePath": "a.png",
            "shapes": [{"label": "bolt", "shape_type": "rotation", "points": XY.tolist()}],
        }
    },
    "via": {
        "a.json": {
            "a.png1": {
                "filename": "a.png",
                "regions": [{"shape_attributes": VIA, "region_attributes": {"class": "bolt"}}],
            }
        }
    },
}


@pytest.mark.parametrize("files", FILES.values(), ids=FILES)
def test_each_tool_s_turned_box_is_read_and_exported(files):
    dataset = load(files)
    copies = []
    for format in "coco", "yolo":
        archive = io.BytesIO()
        assert not export_dataset(dataset, format, archive)
        copies.append(load_dataset(archive.getvalue()))
    for each in dataset, *copies:
        assert [(cls.name, cls.parts) for cls in each.classes] == [("bolt", ())]
        [label] = each.photos[0].labels
        assert type(label) is Label
        assert astuple(label.turned_box) == pytest.approx(astuple(BOX), abs=0.01)


@given(st.floats(1, 179))
def test_a_screw_s_box_follows_its_axis_and_not_either_flank(angle_deg):
    [box] = boxes_of(load(coco(polygon(SCREW, angle_deg))))
    assert (box.angle_deg - angle_deg + 90) % 180 == pytest.approx(90, abs=0.5)
    assert astuple(box)[:4] == pytest.approx((200, 100, 100, 28), abs=0.5)


def test_a_class_has_turned_boxes_only_if_its_outlines_have_a_direction():
    upright = {"bbox": [10, 20, 30, 60]}
    turned = upright | {"attributes": {"rotation": 10}}
    for without in (
        [polygon(DISC), polygon(DISC[::4]), polygon(SCREW, 20)],
        [polygon(replace(BOX, centre_x=0, centre_y=0).corners, 60)],
        [upright] * 4 + [turned],
        [polygon(np.array([0, 9 + 9j, 20 + 20j])), upright | {"segmentation": [["x"], 3]}],
    ):
        assert not any(boxes_of(load(coco(*without))))
    assert boxes_of(load(coco(upright, turned)))[0] == TurnedBox(25, 50, 60, 30, -90)
    assert boxes_of(load(coco(upright, polygon(SCREW, 20))))[0] is None


def test_a_polygon_s_tight_box_survives_and_yolo_says_what_it_leaves_out():
    dataset = load(coco(polygon(SCREW, 45)))
    export_dataset(dataset, "coco", archive := io.BytesIO())
    [before], [after] = (x.photos[0].labels for x in (dataset, load_dataset(archive.getvalue())))
    assert after.box_xywh == before.box_xywh
    assert astuple(after.turned_box) == pytest.approx(astuple(before.turned_box), abs=0.001)
    [warning] = export_dataset(dataset, "yolo", io.BytesIO())
    assert "turned box" in warning


def test_a_turned_box_gives_a_box_and_must_be_one():
    def cleaned(box):
        label = Label("bolt", NO_BOX, np.zeros((0, 2)), np.zeros(0, int), turned_box=box)
        return clean_labels([label], [ObjectClass("bolt")], name="a", width=400, height=200)[0][0]

    assert cleaned(BOX).box_xywh == pytest.approx((*XY.min(axis=0), *np.ptp(XY, axis=0)))
    for bad in replace(BOX, width=0), replace(BOX, angle_deg=np.nan):
        with pytest.raises(LabelError, match="Correct it"):
            cleaned(bad)
    with pytest.raises(LabelError, match=r"line 2.*four corners"):
        load({"a.txt": f"{spaced(XY)} bolt 0\n1 2 3 bolt"})
