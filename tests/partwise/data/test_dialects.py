"""The ways in which tools and people bend a format, in each format that can show them."""

import pytest
from tests.partwise.data.writers import coco_of, loaded, objects, warned

from partwise.errors import LabelError

POSE = {"data.yaml": "names: [pen]\nkpt_shape: [2, 3]"}
BOX = [80, 40, 40, 20]


def flagged(format, first, second):
    """One object whose two parts have these visibility values."""
    return {
        "yolo": POSE | {"p.txt": f"0 .5 .5 .2 .2 .45 .5 {first} .55 .5 {second}"},
        "coco": {"a.json": coco_of({"bbox": BOX, "keypoints": [90, 50, first, 110, 50, second]})},
        "table": {
            "a.csv": f"bodyparts,a,a,a,b,b,b\ncoords,x,y,visible,x,y,visible\n"
            f"p.jpg,90,50,{first},110,50,{second}"
        },
    }[format]


@pytest.mark.parametrize("format", ["yolo", "coco", "table"])
@pytest.mark.parametrize(
    ("written", "read", "warning"),
    [
        ((2, 1), [2, 1], ""),
        ((1, 0), [2, 0], "1 was read as visible"),
        ((0.93, 0.2), [2, 0], "confidences"),
    ],
)
def test_visibility_values(format, written, read, warning):
    dataset = loaded(flagged(format, *written), "p.jpg")
    assert dataset.photos[0].labels[0].visibility.tolist() == read
    assert warned(dataset, warning) == bool(warning)


def test_one_visible_part_in_any_file_makes_1_mean_hidden():
    dataset = loaded(
        flagged("yolo", 1, 1) | {"q.txt": flagged("yolo", 2, 0)["p.txt"]}, "p.jpg", "q.jpg"
    )
    assert dataset.photos[0].labels[0].visibility.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("config", "rows"),
    [
        ("", "0 .5 .5 .2 .2 .91"),
        ("kpt_shape: [1, 3]", "0 .5 .5 .2 .2 .5 .5 2 .91"),
        ("", "0 .4 .4 .6 .4 .6 .6 .91\n0 .4 .4 .6 .4 .6 .6 .4 .6 .8"),
    ],
)
def test_yolo_rows_that_end_in_a_confidence(config, rows):
    dataset = loaded({"data.yaml": f"names: [pen]\n{config}", "p.txt": rows}, "p.jpg")
    assert {box for _, box, _ in objects(dataset)} == {tuple(BOX)} and warned(dataset, "confidence")


def test_yolo_polygons_on_the_edge_are_no_keypoints():
    polygon = "0 .2 .3 .5 .6 .4 .9 0 1 .1 0"
    assert objects(loaded({"classes.txt": "pen", "p.txt": polygon}, "p.jpg")) == [
        ("pen", (0, 0, 100, 100), {})
    ]
    with pytest.raises(LabelError, match=r"data\.yaml"):
        loaded({"p.txt": polygon}, "p.jpg")
    pose = loaded({"classes.txt": "pen", "p.txt": "0 .5 .5 .2 .2 .45 .5 2 0 0 0"}, "p.jpg")
    assert objects(pose) == [("pen", tuple(BOX), {"1": (90, 50)})]


@pytest.mark.parametrize(
    "names",
    [
        {"labels.txt": "bolt\nnut"},
        {"data/tools.names": "bolt\nnut"},
        {"label_list.txt": "0: bolt\n1: nut"},
    ],
)
def test_yolo_lists_of_names(names):
    assert objects(loaded(names | {"p.txt": "1 .5 .5 .2 .2"}, "p.jpg"))[0][0] == "nut"


def test_yolo_mirror_pairs():
    def flip_idx(written):
        config = f"names: [a]\nkpt_shape: [3, 2]\nflip_idx: {written}"
        dataset = loaded({"data.yaml": config, "p.txt": ""}, "p.jpg")
        return dataset.classes[0].flip_idx, warned(dataset, "flip_idx")

    assert flip_idx([0, 2, 1]) == ((0, 2, 1), False)
    assert flip_idx([0, 1, 2]) == (None, False)
    assert flip_idx([1, 2, 0]) == flip_idx([1, 0]) == (None, True)


def test_one_message_names_every_broken_file():
    files = POSE | {"a.txt": "0 .5 .5 .2 .2 .1 .1", "b.json": "{", "c.txt": "7 .5 .5 .2 .2"}
    files["d.json"] = coco_of({"bbox": [1]}, {"bbox": BOX}, {"bbox": "x"})
    with pytest.raises(LabelError) as refusal:
        loaded(files, "p.jpg")
    for words in (
        "'a.txt', line 1",
        "'b.json'",
        "'c.txt'",
        "'d.json', annotation 1",
        "annotation 3",
    ):
        assert words in str(refusal.value)


def test_parts_that_pad_a_class_are_left_out_and_the_never_labelled_stay():
    document = coco_of({"bbox": BOX, "keypoints": [90, 50, 2, *[0] * 6]}, parts=["a", "b", "c"])
    document["categories"].append({"id": 2, "name": "cap", "keypoints": ["a", "b", "c"]})
    cap = {"image_id": 1, "category_id": 2, "bbox": BOX, "keypoints": [0, 0, 0, 99, 50, 2, 0, 0, 0]}
    document["annotations"].append(cap)
    dataset = loaded({"a.json": document}, "p.jpg")
    assert [cls.parts for cls in dataset.classes] == [("a", "c"), ("b", "c")]
    assert [parts for *_, parts in objects(dataset)] == [{"a": (90, 50)}, {"b": (99, 50)}]


VOC = "<annotation><filename>{}</filename><object><name>pen</name>{}</object></annotation>"
BNDBOX = "<bndbox><xmin>80</xmin><ymin>40</ymin><xmax>120</xmax><ymax>60</ymax></bndbox>"


@pytest.mark.parametrize(
    "files",
    [
        {"a.json": coco_of({"bbox": BOX, "attributes": {"rotation": 270.0}})},
        {
            "p.xml": VOC.format(
                "p.jpg",
                f"{BNDBOX}<attributes><attribute><name>rotation</name><value>90.0</value>"
                "</attribute></attributes>",
            )
        },
        {
            "p.xml": VOC.format(
                "p.jpg",
                "<robndbox><cx>100</cx><cy>50</cy><w>40</w><h>20</h><angle>1.570796</angle></robndbox>",
            )
        },
    ],
)
def test_turned_boxes(files):
    assert objects(loaded(files, "p.jpg")) == [("pen", (90, 30, 20, 40), {})]


MASK = {"bbox": BOX, "iscrowd": 1, "segmentation": {"counts": [1], "size": [100, 200]}}


@pytest.mark.parametrize(
    ("annotations", "ignored"),
    [
        ([{"bbox": BOX}, MASK], [False, True]),
        ([{"bbox": BOX}, MASK | {"attributes": {"occluded": False}}], [False, False]),
        ([{"bbox": BOX}, MASK | {"attributes": {"is_crowd": True}}], [False, True]),
        ([MASK, MASK], [False, False]),
    ],
)
def test_a_mask_is_a_crowd_only_if_someone_said_so(annotations, ignored):
    [photo] = loaded({"a.json": coco_of(*annotations)}, "p.jpg").photos
    assert [label.ignored for label in photo.labels] == ignored


def drawn(format, photos):
    """Shapes as (name, points, group) by photo: one point, a box's two corners, or a polygon."""
    types = {1: "point", 2: "rectangle"}

    def labelme(photo, shapes):
        listed = [
            {
                "label": name,
                "points": xy,
                "shape_type": types.get(len(xy), "polygon"),
                "group_id": group,
            }
            for name, xy, group in shapes
        ]
        return {"imagePath": f"{photo}.jpg", "shapes": listed}

    def cvat(name, xy, group):
        points = ";".join(f"{x},{y}" for x, y in xy)
        common = f"label='{name}' group_id='{group or 0}'"
        if len(xy) == 2:
            return "<box {} xtl='{}' ytl='{}' xbr='{}' ybr='{}'/>".format(common, *xy[0], *xy[1])
        return f"<{'points' if len(xy) == 1 else 'polygon'} {common} points='{points}'/>"

    def label_studio(name, xy, group):
        (x, y), *rest = percent = [(x / 2, y) for x, y in xy]
        if len(xy) == 1:
            return {"value": {"x": x, "y": y, "keypointlabels": [name]}, "parentID": group}
        sides = {"x": x, "y": y, "width": rest[0][0] - x, "height": rest[0][1] - y}
        value = sides if len(xy) == 2 else {"points": percent}
        return {"value": value | {"labels": [name]}, "id": group}

    if format == "labelme":
        files = {f"{photo}.json": labelme(photo, shapes) for photo, shapes in photos.items()}
    elif format == "cvat":
        images = (
            f"<image name='{photo}.jpg'>{''.join(cvat(*shape) for shape in shapes)}</image>"
            for photo, shapes in photos.items()
        )
        files = {"a.xml": f"<annotations>{''.join(images)}</annotations>"}
    else:
        tasks = [
            {
                "data": {"image": f"{photo}.jpg"},
                "annotations": [{"result": [label_studio(*s) for s in shapes]}],
            }
            for photo, shapes in photos.items()
        ]
        files = {"a.json": tasks}
    return loaded(files, *(f"{photo}.jpg" for photo in photos))


drawing_tools = pytest.mark.parametrize("format", ["labelme", "cvat", "label_studio"])
RECTANGLE = [(80, 40), (120, 60)]
TRIANGLE = [(82, 42), (118, 42), (100, 58)]


@drawing_tools
def test_points_of_one_name_are_parts_in_order_if_their_count_is_usual(format):
    three = [("mark", [xy], None) for xy in TRIANGLE]
    numbered = dict(zip("123", TRIANGLE, strict=True))
    dataset = drawn(format, {"p": three, "q": three, "r": three[:2]})
    assert [(name, parts) for name, _, parts in objects(dataset)[:2]] == [("mark", numbered)] * 2
    assert not dataset.photos[2].labelled and warned(dataset, "in order")
    boxed = [("pen", RECTANGLE, None), *three]
    assert objects(drawn(format, {"p": boxed, "q": boxed}))[0] == ("pen", tuple(BOX), numbered)
    counted = drawn(format, {"p": three, "q": three[:2]})
    assert not counted.training_photos and warned(counted, "left out", "'mark'")


@drawing_tools
def test_a_loose_point_does_not_join_an_object_whose_points_are_linked(format):
    shapes = [("chick", RECTANGLE, 1), ("beak", [(90, 50)], 1), ("comb", [(100, 50)], None)]
    assert objects(drawn(format, {"p": shapes})) == [("chick", tuple(BOX), {"beak": (90, 50)})]
    with_hen = drawn(format, {"p": [*shapes, ("hen", [(20, 10), (180, 90)], None)]})
    assert objects(with_hen)[1][2] == {"comb": (100, 50)}


@drawing_tools
@pytest.mark.parametrize(
    ("box", "polygon"), [("pen", "pen"), ("pen_bbox", "pen"), ("pen", "mask"), ("pen", "Kontur")]
)
def test_a_box_and_a_polygon_around_one_thing_are_one_object(format, box, polygon):
    shapes = [(polygon, TRIANGLE, None), (box, RECTANGLE, None), ("tip", [(100, 50)], None)]
    assert objects(drawn(format, {"p": shapes})) == [("pen", tuple(BOX), {"tip": (100, 50)})]


@drawing_tools
def test_a_polygon_of_another_thing_stays_apart(format):
    shapes = [("plate", RECTANGLE, None), ("food", TRIANGLE, None)]
    shapes.append(("plate", [(90, 45), (99, 45), (95, 50)], None))
    assert len(objects(drawn(format, {"p": shapes}))) == 3


def region(x, **fields):
    return {
        "value": {"x": x, "y": 40, "width": 20, "height": 20, "rectanglelabels": ["pen"]},
        **fields,
    }


def lefts(dataset):
    return {p.name: [label.box_xywh[0] for label in p.labels] for p in dataset.photos if p.labelled}


def test_label_studio_tasks_with_several_photos():
    def load(data, *results, **files):
        tasks = [{"data": data, "annotations": [{"result": results}]}]
        return lefts(loaded({"a.json": tasks, **files}, "p.jpg", "q.jpg"))

    both, wanted = {"one": "p.jpg", "two": "q.jpg"}, {"p.jpg": [20], "q.jpg": [80]}
    assert load(both, region(40, to_name="img_two"), region(10, to_name="one")) == wanted
    pages = [region(10, to_name="x"), region(40, to_name="x", item_index=1)]
    assert load({"pages": ["p.jpg", "q.jpg"]}, *pages) == wanted
    assert load(both, region(40, to_name="two")) == {"q.jpg": [80]}
    sides = region(10, to_name="left"), region(40, to_name="right")
    config = "<View><Image name='left' value='$one'/><Image name='right' value='$two'/></View>"
    assert load(both, *sides, **{"config.xml": config}) == wanted
    with pytest.raises(LabelError, match=r"p\.jpg, q\.jpg.*labelling config"):
        load(both, *sides)


def test_label_studio_json_min_lists_regions_and_tasks_more_than_once():
    named = region(40)["value"]
    bare = {key: value for key, value in named.items() if key != "rectanglelabels"}
    item = {"id": 1, "ocr": "p.jpg", "annotation_id": 1, "bbox": [bare], "label": [named]}
    older = item | {"annotation_id": 2, "bbox": [], "label": []}
    assert objects(loaded({"a.json": [older, item]}, "p.jpg")) == [("pen", tuple(BOX), {})]


def test_label_studio_links_lead_through_other_points():
    points = [{"id": n, "value": {"x": 45, "y": 50, "keypointlabels": [n]}} for n in "ab"]
    links = [{"type": "relation", "from_id": a, "to_id": b} for a, b in ("ar", "ba")]
    task = {
        "data": {"image": "p.jpg"},
        "annotations": [{"result": [region(40, id="r"), *points, *links]}],
    }
    assert list(objects(loaded({"a.json": [task]}, "p.jpg"))[0][2]) == ["a", "b"]


def test_label_studios_coco_export_of_points_is_refused():
    document = coco_of(
        {"keypoints": [9, 9, 2]}, parts=["a"], name="default", supercategory="default"
    )
    with pytest.raises(LabelError, match="as JSON"):
        loaded({"result.json": document}, "p.jpg")


@pytest.mark.parametrize(
    "files",
    [
        {
            "1.json": {
                "imagePath": "..\\in\\2.png",
                "shapes": [{"label": "pen", "points": RECTANGLE}],
            }
        },
        {"1.xml": VOC.format("2.png", BNDBOX)},
    ],
)
def test_a_renamed_file_goes_with_the_photo_of_its_name(files):
    dataset = loaded(files, "1.jpg", "2.png")
    assert lefts(dataset) == {"1.jpg": [80]} and warned(dataset, "another photo")
    assert lefts(loaded(files, "2.png")) == {"2.png": [80]}


@pytest.mark.parametrize(
    "table",
    [
        "bodyparts,Unnamed: 1_level_1,a,a\ncoords,Unnamed: 1_level_2,x,y\nv,p.jpg,90,50",
        "bodyparts,a,a,a\ncoords,x,y,likelihood\np.jpg,90,50,NaN",
        "bodyparts,a,a,a\ncoords,x,y,likelihood\np.jpg,90,50,1.0",
        "bodyparts,a,a,a,b,b,b\ncoords,x,y,visible,x,y,visible\np.jpg,90,50,True,9,9,False",
    ],
)
def test_deeplabcut_tables_that_passed_through_other_programs(table):
    assert objects(loaded({"a.csv": table}, "v/p.jpg"))[0][2] == {"a": (90, 50)}


@pytest.mark.parametrize(
    "files",
    [
        {"a.tps": "LM=2\n90 50\n0 0\nID=p\nLM=2\n0 0\n0 0\nID=q"},
        {"a.csv": "bodyparts,1,1,2,2\ncoords,x,y,x,y\np.jpg,90,50,-1,-1\nq.jpg,0,0,0,0"},
        {"p.txt": "90\t50\n0\t0", "q.txt": "0\t0\n0\t0"},
    ],
)
def test_positions_that_stand_for_none(files):
    dataset = loaded(files, "p.jpg", "q.jpg")
    assert [parts for *_, parts in objects(dataset)] == [{"1": (90, 50)}]
    assert not dataset.photos[1].labelled


def test_a_part_may_be_in_the_corner_that_its_box_reaches():
    document = coco_of({"bbox": [0, 0, 40, 40], "keypoints": [0, 0, 2, 40, 40, 2]})
    assert objects(loaded({"a.json": document}, "p.jpg"))[0][2] == {"1": (0, 0), "2": (40, 40)}


def test_tps_curves_are_parts_only_if_all_are_alike():
    def specimen(name, n_points):
        curve = f"CURVES=1\nPOINTS={n_points}\n" + "20,5 30\n" * n_points if n_points else ""
        return f"lm=1\n10 10\n{curve}image={name}.jpg\nSCALE=0.1\n"

    photos = "p.jpg", "q.jpg"
    alike = loaded({"a.tps": specimen("p", 2) + specimen("q", 0)}, *photos)
    assert [parts for *_, parts in objects(alike)] == [
        {"1": (10, 90), "2": (20.5, 70), "3": (20.5, 70)},
        {"1": (10, 90)},
    ]
    unlike = loaded({"a.tps": specimen("p", 2), "b.tps": specimen("q", 3)}, *photos)
    assert unlike.classes[0].parts == ("1",) and warned(unlike, "Curves", "a.tps", "b.tps")


@pytest.mark.parametrize(
    "files",
    [
        {"a.tps": "LM=2\n1.5 2.25\n8.5 6\nID=p"},
        {"a.tps": "LM=2\n1 2\n3 1\nID=p"},
        {"a.tps": "LM=2\n24.5 3\n3 12.5\nID=p\nSCALE=0.12"},
        {"a.tps": "LM=2\n0.21 -0.1\n-0.2 0.3\nID=p"},
        {"a.json": coco_of({"bbox": [0.4, 0.4, 0.2, 0.2]})},
        {"a.csv": "bodyparts,a,a,b,b\ncoords,x,y,x,y\np.jpg,0.5,0.25,0.75,0.5"},
    ],
)
def test_numbers_that_are_not_pixels_are_refused(files):
    with pytest.raises(LabelError, match="millimetres or other scaled units"):
        loaded(files, "p.jpg")


@pytest.mark.parametrize(
    ("name", "declared", "used"),
    [
        ("Käfer", "ISO-8859-1", "utf-8"),
        ("Käfer", "ISO-8859-1", "latin-1"),
        ("Käfer", "UTF-16", "utf-8"),
        ("кошка", "windows-1251", "cp1251"),
        ("安全帽", "GB2312", "gbk"),
    ],
)
def test_xml_in_the_encoding_that_it_really_has(name, declared, used):
    text = f"<?xml version='1.0' encoding='{declared}'?>" + VOC.format("p.jpg", BNDBOX)
    dataset = loaded({"p.xml": text.replace("pen", name).encode(used)}, "p.jpg")
    assert dataset.classes[0].name == name
