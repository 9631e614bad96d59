"""What is particular to each format."""

import base64
import json

import pytest
from tests.partwise.data.writers import encoded, objects, zipped

from partwise.data import load_dataset
from partwise.errors import LabelError

PHOTO = encoded(100, 50)


def load(name, content, photo="p.jpg", **more):
    content = content if isinstance(content, str) else json.dumps(content)
    files = {key.replace("_", "."): value for key, value in more.items()}
    return load_dataset(zipped({name: content, **files} | ({photo: PHOTO} if photo else {})))


def labelme(*shapes, **fields):
    return {
        "imagePath": "p.jpg",
        "shapes": [
            {"label": label, "shape_type": kind, "points": points, "group_id": group}
            for label, kind, points, group in shapes
        ],
        **fields,
    }


def point(name, x, y, group=None):
    return name, "point", [[x, y]], group


def test_labelme_points_alone_make_objects_by_group():
    shapes = [point("a", 10, 10, 1), point("a", 60, 10, 2), point("b", 20, 10, 1)]
    found = objects(load("p.json", labelme(*shapes)))
    assert [parts for *_, parts in found] == [{"a": (10, 10), "b": (20, 10)}, {"a": (60, 10)}]


def test_points_that_fit_several_objects_are_reported_and_teach_nothing():
    dataset = load("p.json", labelme(point("a", 10, 10), point("a", 60, 10)))
    assert not dataset.photos[0].labelled and "'a' in p.json" in dataset.warnings[0]
    boxes = [("x", "rectangle", [[left, 0], [left + 40, 40]], None) for left in (0, 20)]
    dataset = load("p.json", labelme(*boxes, point("a", 30, 10), point("b", 62, 10)))
    assert [parts for *_, parts in objects(dataset)] == [{}, {"b": (62, 10)}]
    assert "several objects" in dataset.warnings[0]


def test_polygons_decide_where_boxes_overlap():
    upper = ("upper", "polygon", [[0, 0], [40, 0], [40, 40]], None)
    lower = ("lower", "polygon", [[0, 0], [0, 40], [40, 40]], None)
    found = objects(load("p.json", labelme(upper, lower, point("a", 30, 10), point("b", 10, 30))))
    assert [list(parts) for *_, parts in found] == [["a"], ["b"]]


def test_labelme_pieces_of_one_object_are_joined_and_its_own_photo_is_used():
    pieces = [("x", "polygon", [[left, 0], [left + 9, 0], [left, 9]], 0) for left in (0, 20)]
    document = labelme(*pieces, imageData=base64.b64encode(PHOTO).decode())
    dataset = load("p.json", document, photo=None)
    assert objects(dataset) == [("x", (0, 0, 29, 9), {})] and dataset.photos[0].read() == PHOTO


BOX = {"x": 50, "y": 20, "width": 20, "height": 20, "rectanglelabels": ["pen"]}
TIP = {"x": 10, "y": 10, "width": 1, "keypointlabels": ["tip"]}
SIZE = {"original_width": 100, "original_height": 50}


def task(*results, image="/data/local-files/?d=set%20one/p.jpg", **fields):
    return {"data": {"photo": image}, "annotations": [{"result": results, **fields}]}


def test_label_studio_relations_link_and_boxes_turn_about_their_corner():
    box = {"id": "b", "value": BOX | {"rotation": 90}, **SIZE}
    link = {"type": "relation", "from_id": "k", "to_id": "b"}
    dataset = load("x.json", [task(box, {"id": "k", "value": TIP}, link)])
    assert objects(dataset) == [("pen", (40, 10, 10, 20), {"tip": (10, 5)})]


def test_label_studio_tells_skipped_tasks_from_empty_ones():
    assert load("x.json", [task()]).photos[0].labelled
    assert not load("x.json", [task(was_cancelled=True)]).photos[0].labelled


def test_label_studio_uses_the_ground_truth_of_several_annotations():
    both = task({"id": "b", "value": BOX}, ground_truth=True)
    both["annotations"].append({"result": []})
    dataset = load("x.json", [both])
    assert len(objects(dataset)) == 1 and "several annotations" in dataset.warnings[0]


def test_label_studio_json_min_and_the_order_of_its_config():
    points = [TIP | {"x": 55, "y": 30}, TIP | {"x": 60, "y": 30, "keypointlabels": ["cap"]}]
    document = [{"image": "s3://bucket/p.jpg", "annotation_id": 1, "box": [BOX], "kp": points}]
    config = (
        "<View><KeyPointLabels><Label value='cap'/><Label value='tip'/></KeyPointLabels></View>"
    )
    dataset = load("x.json", document, config_xml=config)
    assert dataset.classes[0].parts == ("cap", "tip")
    assert objects(dataset) == [("pen", (50, 10, 20, 10), {"cap": (60, 15), "tip": (55, 15)})]


def cvat(shapes):
    return f"<annotations><image name='p.jpg'>{shapes}</image></annotations>"


def test_cvat_points_in_a_box_of_their_label_are_one_object():
    shapes = (
        "<box label='x' xtl='0' ytl='0' xbr='40' ybr='40'/><points label='x' points='5,6;7,8'/>"
    )
    assert objects(load("a.xml", cvat(shapes))) == [
        ("x", (0, 0, 40, 40), {"1": (5, 6), "2": (7, 8)})
    ]


def test_cvat_points_of_another_number_are_neither_example_nor_clutter():
    shapes = "<points label='x' points='5,6;7,8;9,9'/><points label='x' points='50,6;70,8'/>"
    dataset = load("a.xml", cvat(shapes))
    assert sorted(label.ignored for label in dataset.photos[0].labels) == [False, True]
    assert "another number" in dataset.warnings[0]


def test_cvat_video_tracks():
    box = "<box frame='{}' outside='{}' xtl='1' ytl='2' xbr='4' ybr='8'/>"
    xml = (
        f"<annotations><track label='x'>{box.format(7, 0)}{box.format(8, 1)}</track></annotations>"
    )
    assert objects(load("a.xml", xml, photo="frame_000007.PNG")) == [("x", (1, 2, 3, 6), {})]


def test_voc_follows_a_renamed_photo_and_ignores_difficult_objects():
    box = "<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>9</xmax><ymax>9</ymax></bndbox>"
    thing = f"<object><name>x</name><difficult>1</difficult>{box}</object>"
    dataset = load("p.xml", f"<annotation><filename>old.jpg</filename>{thing}</annotation>")
    assert dataset.photos[0].labels[0].ignored


def test_yolo_names_stay_text_and_come_from_either_file():
    row = "1 0.5 0.5 0.2 0.2"
    assert objects(load("p.txt", row, data_yaml="names: [007, no]")) == [
        ("no", (40, 20, 20, 10), {})
    ]
    assert load("p.txt", row, classes_txt="a\nb\n").classes[0].name == "b"
    assert load("p.txt", row).classes[0].name == "1"


def test_yolo_polygons_give_boxes_and_two_value_parts_can_be_unlabelled():
    row = "0 0.5 0.5 0.2 0.2 0.4 0.4 0 0"
    assert objects(load("p.txt", row, data_yaml="names: [x]")) == [("x", (0, 0, 50, 25), {})]
    pose = load("p.txt", row, data_yaml="names: [x]\nkpt_shape: [2, 2]")
    assert objects(pose) == [("x", (40, 20, 20, 10), {"1": (40, 20)})]


def test_an_empty_yolo_file_is_clutter_and_a_missing_one_is_unlabelled():
    dataset = load("p.txt", "", data_yaml="names: [x]", q_jpg=PHOTO)
    assert [photo.labelled for photo in dataset.photos] == [True, False]


def test_deeplabcut_predictions_are_not_labels():
    predictions = "bodyparts,a,a,a\ncoords,x,y,likelihood\np.jpg,9,9,0.5\n"
    dataset = load("a.csv", "bodyparts,a,a\ncoords,x,y\np.jpg,5,6\n", machinelabels_csv=predictions)
    assert objects(dataset)[0][2] == {"a": (5, 6)} and "predictions" in dataset.warnings[0]


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.csv", "bodyparts,a,a\ncoords,x,y\np.jpg,5,5,6,5\n", "line 3.*semicolons"),
        ("a.csv", 'bodyparts,a,a\ncoords,x,y\np.jpg,"1,005",6\n', "thousands in '1,005' on line 3"),
        ("a.csv", "bodyparts;a;a\ncoords;x;y\np.jpg;1.005,5;6\n", "thousands"),
        ("a.csv", "bodyparts,a,a\ncoords,x,y\np.jpg,5,\n", "line 3"),
        ("a.csv", "bodyparts,a,b\ncoords,x,y\np.jpg,5,6\n", "part 'a' needs both"),
        ("a.tps", "LM=2\n1 1\nIMAGE=p.jpg\n", "LM=2, but 1"),
        ("a.tps", "LM=1\n1 1\nIMAGE=p.jpg\nLM=2\n1 1\n2 2\nIMAGE=p.jpg\n", "line 4.*-1 -1"),
        ("a.tps", "LM3=1\n1 1 1\nIMAGE=p.jpg\n", "3-D"),
        ("p.txt", "0 0.5 0.5 0.2 0.2 0.4 0.4", "line 1.*data.yaml"),
        ("p.txt", "0 50 20 10 10", "units"),
    ],
)
def test_ambiguous_or_broken_text_is_refused_with_its_cause(name, text, words):
    with pytest.raises(LabelError, match=words):
        load(name, text)
