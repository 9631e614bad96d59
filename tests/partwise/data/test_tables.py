"""Tables of boxes and points, VIA, ImageJ and StereoMorph, laid out as their tools write them."""

import re

import numpy as np
import pytest
from tests.partwise.data.writers import imglab_of, loaded, objects, warned

from partwise.errors import LabelError, PartwiseError

BOLT = ("bolt", (50, 20, 40, 30), {})
BOX_TABLES = {
    "Roboflow's": "filename,width,height,class,xmin,ymin,xmax,ymax\np.jpg,200,100,bolt,50,20,90,50",
    "with pandas' index": ",image,XMin,XMax,YMin,YMax,Label\n0,p.jpg,50,90,20,50,bolt",
    "in fractions": "ImageID,LabelName,XMin,XMax,YMin,YMax\np,bolt,0.25,0.45,0.2,0.5",
    "by sides": "image_name,label,x,y,width,height\np.jpg,bolt,50,20,40,30",
    "by centre": "file,width,height,name,cx,cy,w,h\np.jpg,200,100,bolt,70,35,40,30",
    "resized since": "path,width,height,class,x1,y1,x2,y2\np.jpg,400,200,bolt,100,40,180,100",
    "MakeSense's": "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name,image_width,"
    "image_height\nbolt,50,20,40,30,p.jpg,200,100",
    "MakeSense's older": "bolt,50,20,40,30,p.jpg,200,100",
    "TensorFlow's with no header": "p.jpg,200,100,bolt,50,20,90,50",
    "RetinaNet's": "q.jpg,,,,,\np.jpg,50,20,90,50,bolt",
}
SAVED_AS = [
    lambda text: text,
    lambda text: "Bolts, March\n\n" + text.replace("\n", "\n,,\n") + "\n",
    lambda text: re.sub(r"(?<=\d)\.(?=\d)", ",", text.replace(",", ";")).encode("utf-16"),
    lambda text: "\r\n".join(f"\t{row}\tchecked" for row in text.replace(",", "\t").split("\n")),
]


@pytest.mark.parametrize("layout", BOX_TABLES)
def test_tables_of_boxes(layout):
    for save in SAVED_AS[:3] if "Retina" in layout else SAVED_AS:
        assert objects(loaded({"a.csv": save(BOX_TABLES[layout])}, "p.jpg", "q.jpg")) == [BOLT]


def test_a_row_with_no_box_is_a_photo_with_no_object():
    dataset = loaded({"a.csv": BOX_TABLES["RetinaNet's"]}, "p.jpg", "q.jpg", "r.jpg")
    assert [(p.labelled, len(p.labels)) for p in dataset.photos] == [(1, 0), (1, 1), (0, 0)]


def test_a_table_gives_way_to_the_labels_that_it_was_made_from_or_predicts():
    dataset = loaded({"a.csv": BOX_TABLES["Roboflow's"], "b.xml": imglab_of("p.jpg")}, "p.jpg")
    assert objects(dataset) == [("object", (1, 1, 9, 9), {})] and warned(dataset, "differ", "a.csv")
    predictions = {"a.csv": "image,class,xmin,ymin,xmax,ymax,confidence\nq.jpg,bolt,50,20,90,50,.9"}
    assert len(objects(loaded(predictions | {"b.xml": imglab_of("p.jpg")}, "p.jpg", "q.jpg"))) == 1
    alone = loaded(predictions, "q.jpg")
    assert objects(alone) == [BOLT] and warned(alone, "predictions")


def test_typed_classes_are_one_however_they_are_spelled():
    rows = "".join(f"\np.jpg,200,100,{name},1,1,9,9" for name in ("Bolt.", "ｂｏｌｔ", ""))
    dataset = loaded({"a.csv": BOX_TABLES["Roboflow's"] + rows}, "p.jpg")
    assert [name for name, *_ in objects(dataset)] == ["bolt"] * 3 + ["object"]
    assert warned(dataset, "Two spellings") and warned(dataset, "no class")


POINTS = "tip,55,25,p.jpg,200,100\nbase,80,40,p.jpg,200,100"
PARTS = {"tip": (55, 25), "base": (80, 40)}


@pytest.mark.parametrize("header", ["", "label,x,y,image,width,height\n"])
def test_makesense_points_alone_and_with_their_boxes(header):
    for save in SAVED_AS:
        assert objects(loaded({"a.csv": save(header + POINTS)}, "p.jpg"))[0][2] == PARTS
    files = {"a.csv": header + POINTS, "b.csv": BOX_TABLES["MakeSense's"]}
    assert objects(loaded(files, "p.jpg")) == [(*BOLT[:2], PARTS)]


def via(*regions, **more):
    listed = [{"shape_attributes": shape, "region_attributes": own} for shape, own in regions]
    return {"p.jpg7": {"filename": "p.jpg", "size": 7, "regions": listed}, **more}


RECT = {"name": "rect", "x": 50, "y": 20, "width": 40, "height": 30}


@pytest.mark.parametrize(
    "shape",
    [
        RECT,
        {"name": "polygon", "all_points_x": [50, 90, 70], "all_points_y": [20, 20, 50]},
        {"name": "ellipse", "cx": 70, "cy": 35, "rx": 15, "ry": 20, "theta": np.pi / 2},
    ],
)
def test_via_outlines_in_each_layout(shape):
    document = via((shape, {"Type": "bolt", "note": "rusty"}))
    [entry] = document.values()
    version_1 = {"p.jpg7": entry | {"regions": dict(enumerate(entry["regions"]))}}
    options = {"region": {"Type": {"type": "dropdown", "options": {"3": "bolt"}}}}
    project = {"_via_img_metadata": via((shape, {"Type": "3"})), "_via_attributes": options}
    for content in (document, version_1, project, [entry]):
        assert objects(loaded({"a.json": content}, "p.jpg")) == [BOLT]


def test_via_says_what_it_chose_and_what_it_left_out():
    line = {"name": "polyline", "all_points_x": [1, 9], "all_points_y": [1, 9]}
    regions = (RECT, {"colour": "red", "label": {"bolt": True}}), (line, {})
    document = via(*regions, q={"filename": "q.jpg", "regions": []})
    dataset = loaded({"a.json": document}, "p.jpg", "q.jpg")
    assert objects(dataset) == [BOLT] and not dataset.photos[1].labelled
    assert warned(dataset, "'label' was read as the class") and warned(dataset, "polyline")


XY = "55.5000\t25.0000\n80.0000\t40.2500\n"
RESULTS = " ,{}Area,Mean,Min,Max,X,Y\n1,{}0,9,9,9,55.500,25.000\n2,{}0,9,9,9,80.000,40.250\n"


@pytest.mark.parametrize(
    "files",
    [
        {"p.txt": XY},
        {"points/p.jpg.txt": XY.replace(".", ",")},
        {"labels/p_landmarks.txt": "Wing 1\n" + XY},
        {"Results_p.csv": RESULTS.format("", "", "")},
        {"p-fins.csv": "X,Y\n" + XY.replace("\t", ",")},
        {"Results.csv": RESULTS.format("Label,", "p.jpg,", "p.jpg:0040-0080,")},
        {"Results.xls": RESULTS.format("Label,", "all:p.jpg,", "all:p.jpg,").replace(",", "\t")},
    ],
)
def test_imagej_points(files):
    [(name, _, parts)] = objects(loaded(files, "p.jpg", "q.jpg"))
    assert (name, parts) == ("object", {"1": (55.5, 25), "2": (80, 40.25)})


def test_imagej_points_of_another_count_teach_nothing():
    files = {"p.txt": XY, "q.txt": XY, "r.txt": XY + "99\t60\n"}
    dataset = loaded(files, "p.jpg", "q.jpg", "r.jpg")
    assert [photo.labelled for photo in dataset.photos] == [True, True, False]
    assert dataset.classes[0].parts == ("1", "2") and warned(dataset, "left out", "r.txt")


def test_other_numbers_are_no_imagej_points():
    regions = RESULTS.format("", "", "").replace(",0,", ",812,")
    dataset = loaded({"calibration.txt": XY, "p.txt": regions}, "p.jpg")
    assert not dataset.photos[0].labelled and warned(dataset, "calibration.txt", "p.txt")


SHAPES = """<shapes type=list>
\t<image.id type=vector names=FALSE length=1 as.numeric=FALSE >p</image.id>
\t<landmarks.pixel type=matrix rownames=TRUE colnames=FALSE nrow=3 ncol=2 as.numeric=TRUE >
\t\ttip\t55\t25
\t\tfin\tNA\tNA
\t\tbase\t80\t40
\t</landmarks.pixel>
\t<landmarks.scaled type=matrix rownames=TRUE colnames=FALSE nrow=1 ncol=2 as.numeric=TRUE >
\t\ttip\t5.5\t2.5
\t</landmarks.scaled>
</shapes>
"""


def test_stereomorph():
    assert objects(loaded({"Shapes/p.txt": SHAPES}, "Images/p.jpg"))[0][2] == PARTS


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.csv", BOX_TABLES["Roboflow's"] + ",5\np.jpg,200,100,x,a,1,2,3", "line 2.*line 3: 'a'"),
        ("a.csv", BOX_TABLES["Roboflow's"].replace("90", '"1,005"'), "thousands"),
        ("a.csv", "p.jpg,50,20,40,30,bolt", "no box's corners"),
        ("a.csv", "image,nose_x,nose_y,tail_x,tail_y,sex\np.jpg,5,5,9,9,f", "no labelled photos"),
        ("a.csv", "edge,150,20,190,90,p.jpg,200,100", "a line of MakeSense's"),
        ("a.json", dict.fromkeys(["project", "file", "metadata", "view"], ""), "VIA 3"),
        ("a.csv", POINTS.replace("55", "n/a"), "line 1: 'n/a'"),
        ("a.csv", POINTS + "\nTotal,135,65,,400,200", "line 3: it names no photo"),
        ("p.txt", "n/a\t9\n" + XY, "line 1: 'n/a'"),
        ("p.txt", XY + "12\tfar\n", "line 3"),
        ("p.txt", "5.5\t2.5\n8.0\t4.1\n", "millimetres"),
        ("p.txt", SHAPES[:200], "cut off"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(name, content, words):
    with pytest.raises(LabelError, match=words):
        loaded({name: content}, "p.jpg")


@pytest.mark.parametrize(
    "text", [*BOX_TABLES.values(), POINTS, XY, SHAPES, RESULTS.format(*["p,"] * 3)]
)
def test_damaged_tables_give_a_dataset_or_our_error(text):
    rng, tokens = np.random.default_rng(0), re.findall(r"[\w.]+|\W", text)
    for _ in range(25):
        at, junk = rng.integers(len(tokens)), rng.choice(["", "-1", "1e999", "nan", '"', "x", "\n"])
        try:
            dataset = loaded({"p.txt": "".join([*tokens[:at], junk, *tokens[at + 1 :]])}, "p.jpg")
        except PartwiseError:
            continue
        for _, (x, y, width, height), _ in objects(dataset):
            assert 0 <= x <= x + width <= 201 and 0 <= y <= y + height <= 101
