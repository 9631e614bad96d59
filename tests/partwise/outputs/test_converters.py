import csv
import io
import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from partwise import outputs
from partwise.data.dataset import ObjectClass
from partwise.results import (
    Box,
    Classification,
    ClassScore,
    Detections,
    FoundGroup,
    FoundObject,
    FoundPart,
    Neighbour,
    PlacedPart,
    Pose,
    Pose3D,
)

CLASSES = (ObjectClass("mug", ("rim", "handle"), 7), ObjectClass("card", (), 3))
MUG = FoundObject(
    0,
    "mug",
    0.93,
    Box(100, 80, 100, 40),
    Pose(150, 98, -12.4, 1.08),
    (PlacedPart("rim", 110.504, 95, 0.9, True), PlacedPart("handle", 190, 101, 0.2, False)),
)
CARD = FoundObject(1, "card", 0.6, Box(600, -20, 80, 68), Pose(640, 14, 0, 1))
FOUND = Detections(
    640,
    480,
    (MUG, CARD),
    (FoundGroup(0, "mug", (0, 1), 0.95, 0),),
    (FoundPart(0, "mug", "rim", 111, 96, 0.91, 0), FoundPart(1, "mug", "c", 9, 8, 0.5, None, True)),
)
NOTHING = Detections(640, 480)
NAMED = Classification(64, 48, (ClassScore("cat", 0.8), ClassScore("dog", 0.2)))


def rows_of(pieces, **dialect):
    return list(csv.reader(io.StringIO("".join(pieces), newline=""), **dialect))


def mug_at(x, confidence=0.9):
    parts = tuple(replace(part, x=x) for part in MUG.parts)
    return replace(MUG, confidence=confidence, pose=replace(MUG.pose, x=x), parts=parts)


def test_json_has_the_documented_shape():
    reply = outputs.to_json(FOUND)
    assert reply["image"] == {"width": 640, "height": 480}
    assert reply["objects"][0] == {
        "id": 0,
        "class": "mug",
        "confidence": 0.93,
        "visible_share": None,
        "box": {"x": 100, "y": 80, "width": 100, "height": 40},
        "pose": {"x": 150, "y": 98, "angle_deg": -12.4, "scale": 1.08},
        "parts": [
            {"name": "rim", "x": 110.5, "y": 95, "confidence": 0.9, "seen": True},
            {"name": "handle", "x": 190, "y": 101, "confidence": 0.2, "seen": False},
        ],
    }
    assert reply["groups"] == [
        {"id": 0, "class": "mug", "parts": [0, 1], "confidence": 0.95, "object": 0}
    ]
    assert [(part["object"], part["learned"]) for part in reply["parts"]] == [
        (0, False),
        (None, True),
    ]


@pytest.mark.parametrize(("truncated", "share"), [(False, None), (True, 0.0), (True, 0.625)])
def test_every_format_that_can_tells_of_a_cut_list_and_the_visible_share(truncated, share):
    objects = tuple(replace(each, visible_share=share) for each in FOUND.objects)
    found = replace(FOUND, objects=objects, truncated=truncated)
    for reply, key in (
        (outputs.to_json(found), "objects"),
        (outputs.to_roboflow(found, CLASSES), "predictions"),
    ):
        assert reply["truncated"] is truncated
        assert [each["visible_share"] for each in reply[key]] == [share] * 2
    entries = outputs.to_coco(found, CLASSES)
    told = [(each.get("truncated", False), each.get("visible_share")) for each in entries]
    assert told == [(truncated, share)] * 2
    header, *rows = rows_of(outputs.to_csv([("a.jpg", found)]))
    assert header[-2:] == ["visible_share", "truncated"]
    wanted = ["" if share is None else str(share), str(int(truncated))]
    assert [row[len(header) - 2 :] for row in rows] == [wanted] * 3


@pytest.mark.parametrize("known", [(None, None), (0.25, 14.5)])
def test_a_3d_pose_says_how_far_to_trust_it(known):
    posed = replace(MUG, pose_3d=Pose3D((0.0,) * 9, (1, 2, 3), 0.5, *known))
    [entry] = outputs.to_json(Detections(9, 9, (posed,)))["objects"]
    assert (entry["pose_3d"]["confidence"], entry["pose_3d"]["error_mm"]) == known


def test_numpy_numbers_become_plain_ones():
    one = np.float32(1)
    part = PlacedPart("rim", one, one, one, np.True_)
    pose_3d = Pose3D((one,) * 9, (one,) * 3, one)
    mug = FoundObject(0, "mug", one, Box(*[one] * 4), Pose(*[one] * 4), (part,), pose_3d)
    found = Detections(64, 48, (mug,))
    replies = [
        outputs.to_json(found),
        outputs.to_coco(found, CLASSES),
        outputs.to_roboflow(found, CLASSES),
        outputs.to_label_studio(found),
    ]
    assert json.loads(json.dumps(replies))[0]["objects"][0]["pose_3d"]["rotation"] == [1] * 9


def test_classification_in_each_form():
    assert outputs.classification_to_json(NAMED) == {
        "image": {"width": 64, "height": 48},
        "classes": [{"class": "cat", "confidence": 0.8}, {"class": "dog", "confidence": 0.2}],
    }
    explained = replace(NAMED, neighbours=(Neighbour("a.jpg", "cat", 2.0),))
    assert outputs.classification_to_json(explained)["neighbours"][0]["photo"] == "a.jpg"
    assert rows_of(outputs.classifications_to_csv([("a", NAMED)]))[1] == ["a", "cat", "0.8"]
    assert outputs.to_label_studio(NAMED)["result"][0]["value"] == {"choices": ["cat"]}


@pytest.mark.parametrize("task", ["bbox", "keypoints"])
def test_pycocotools_scores_exact_results_as_perfect(task):
    truth = COCO()
    label = {"id": 1, "image_id": 5, "category_id": 7, "bbox": [100, 80, 100, 40], "area": 4000}
    label |= {"iscrowd": 0, "num_keypoints": 2, "keypoints": [110.5, 95, 2, 190, 101, 1]}
    truth.dataset = {"images": [{"id": 5}], "categories": [{"id": 7}], "annotations": [label]}
    truth.createIndex()
    scoring = COCOeval(truth, truth.loadRes(outputs.to_coco(FOUND, CLASSES, 5)), task)
    scoring.params.kpt_oks_sigmas = np.full(2, 0.05)
    scoring.evaluate(), scoring.accumulate(), scoring.summarize()
    assert scoring.stats[0] == pytest.approx(1)


@pytest.mark.parametrize("second_id", [None, 2])
def test_coco_ids_count_from_one_unless_every_class_has_its_own(second_id):
    classes = (replace(CLASSES[0], category_id=2), replace(CLASSES[1], category_id=second_id))
    assert [entry["category_id"] for entry in outputs.to_coco(FOUND, classes)] == [1, 2]


def test_roboflow_boxes_are_centred_and_weak_parts_keep_their_slots():
    mug, card = outputs.to_roboflow(FOUND, CLASSES, keypoint_confidence=0.5)["predictions"]
    assert (mug["x"], mug["y"], mug["class_id"], card["class_id"]) == (150, 100, 0, 1)
    assert mug["keypoints"][1] == {
        "x": 0,
        "y": 0,
        "confidence": 0,
        "class": "handle",
        "class_id": 1,
    }
    assert card["keypoints"] == []


def test_csv_has_a_row_a_part_and_one_for_a_box():
    header, *rows = rows_of(outputs.to_csv([("a.jpg", FOUND), ("b.jpg", NOTHING)]))
    records = [dict(zip(header, row, strict=True)) for row in rows]
    assert [(r["class"], r["part"], r["x"], r["seen"], r["angle_deg"]) for r in records] == [
        ("mug", "rim", "110.5", "1", "-12.4"),
        ("mug", "handle", "190.0", "0", "-12.4"),
        ("card", "", "", "", "0.0"),
    ]


@given(st.lists(st.sampled_from([*'=+-@\t\r\n ;,"é', "SUM(A1)"]), max_size=6).map("".join))
def test_no_name_becomes_a_formula(name):
    name += "x"
    named = replace(MUG, class_name=name, parts=(replace(MUG.parts[0], name=name),))
    results = [(name, Detections(9, 9, (replace(named, pose=Pose(1, 1, 1, 1)),)))]
    table = "".join(outputs.to_csv(results))
    wide = "".join(outputs.to_deeplabcut(results, [ObjectClass(name, (name,))], individuals=2))
    assert rows_of(table)[1][0].replace("'", "") == name
    for delimiter in ",;\t":
        cells = [cell for row in rows_of(table + wide, delimiter=delimiter) for cell in row]
        assert not [cell for cell in cells if cell.strip().startswith(tuple("=+-@"))]


def test_deeplabcut_single_animal_layout():
    assert rows_of(outputs.to_deeplabcut(enumerate([FOUND, NOTHING]), CLASSES[:1])) == [
        ["scorer", *["partwise"] * 6],
        ["bodyparts", *["rim"] * 3, *["handle"] * 3],
        ["coords", *["x", "y", "likelihood"] * 2],
        ["0", "110.5", "95.0", "0.9", "190.0", "101.0", "0.2"],
        ["1", *["NaN"] * 6],
    ]


def test_deeplabcut_individuals_keep_their_columns_when_their_ranks_swap():
    frames = [(10, 300), (305, 15), (310,), (320, 20)]
    results = enumerate(Detections(640, 480, tuple(map(mug_at, xs))) for xs in frames)
    rows = rows_of(outputs.to_deeplabcut(results, CLASSES, individuals=2))
    assert rows[1][1::3] == ["mug1", "mug1", "mug2", "mug2", "card1", "card2"]
    assert rows[2][-1] == "centre"
    assert [(row[1], row[7]) for row in rows[4:]] == [
        ("10.0", "300.0"),
        ("15.0", "305.0"),
        ("NaN", "310.0"),
        ("20.0", "320.0"),
    ]


def test_tps_counts_y_from_the_bottom_and_numbers_specimens():
    text = "".join(outputs.to_tps([("a\nb.jpg", FOUND), ("c.jpg", NOTHING), ("d.jpg", FOUND)]))
    specimen = "LM=2\n110.50 385.00\n190.00 379.00\nIMAGE={}\nID={}\n"
    assert text == specimen.format("a b.jpg", 0) + specimen.format("d.jpg", 1)


def test_label_studio_stays_inside_the_image():
    outside = replace(MUG, parts=(replace(MUG.parts[0], x=-3), MUG.parts[1]))
    box, point, card = outputs.to_label_studio(replace(FOUND, objects=(outside, CARD)))["result"]
    assert (point["parentID"], point["value"]["keypointlabels"]) == (box["id"], ["handle"])
    assert [card["value"][key] for key in ("x", "y", "width", "height")] == [93.75, 0, 6.25, 10]
