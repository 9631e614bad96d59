"""Writes one dataset in every label format, as that format's own tool lays it out.

A writer returns its label files by name; `with_photos` adds the photos.
"""

import csv
import io
import json
import zipfile
from xml.sax.saxutils import escape, quoteattr

import numpy as np
from PIL import Image

from partwise.data import Dataset, Label, ObjectClass, Photo, load_dataset


def encoded(width=64, height=48, format="JPEG", orientation=1):
    """A grey photo whose stored pixels have this size."""
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.new("RGB", (width, height), "grey").save(buffer := io.BytesIO(), format, exif=exif)
    return buffer.getvalue()


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def loaded(files, *photos, **options):
    """Import these files, with documents saved as JSON, and distinct photos of 200×100."""
    texts = {n: c if isinstance(c, str | bytes) else json.dumps(c) for n, c in files.items()}
    photo = encoded(200, 100)
    return load_dataset(zipped(texts | {name: photo + name.encode() for name in photos}), **options)


def objects(dataset):
    """Each object's class, box and labelled parts."""
    return [
        (
            label.class_name,
            tuple(round(value) for value in label.box_xywh),
            {name: (x, y) for name, x, y, _ in _parts(dataset, label)},
        )
        for photo in dataset.photos
        for label in photo.labels
    ]


def warned(dataset, *words):
    return any(all(word in warning for word in words) for warning in dataset.warnings)


def imglab_of(*paths, left=1):
    box = f"<box left='{left}' top='1' width='9' height='9'/>"
    images = "".join(f"<image file='{path}'>{box}</image>" for path in paths)
    return f"<dataset><images>{images}</images></dataset>"


def coco_of(*annotations, parts=(), name="pen", **fields):
    """A COCO file of p.jpg."""
    return {
        "images": [{"id": 1, "file_name": "p.jpg"}],
        "categories": [{"id": 1, "name": name, "keypoints": parts, **fields}],
        "annotations": [{"image_id": 1, "category_id": 1, **each} for each in annotations],
    }


def random_dataset(
    seed,
    *,
    n_photos=3,
    classes=(("object", ("1", "2", "3")),),
    states=(2,),
    photo=None,
    size=(64, 48),
    prefix="frame",
):
    """One or two objects a photo, side by side, with the boxes that their parts would be given."""
    rng = np.random.default_rng(seed)
    data = photo or encoded(*size)
    photos = []
    for index in range(n_photos):
        labels = []
        for side in range(rng.integers(1, 3)):
            name, parts = classes[(index + side) % len(classes)]
            low, high = (0.1 + side / 2, 0.2), (0.4 + side / 2, 0.8)
            xy = rng.uniform(low, high, (len(parts), 2)) * size
            visibility = rng.choice(states, len(parts))
            visibility[: len(parts) if index < len(classes) else 2] = 2
            xy = xy.round(2) * (visibility > 0)[:, None]
            shown = xy[visibility > 0] if parts else np.add([(5, 6), (20, 30)], (30 * side, 0))
            pad = 0.1 * np.ptp(shown, axis=0).max()
            box = (*(shown.min(axis=0) - pad).tolist(), *(np.ptp(shown, axis=0) + 2 * pad).tolist())
            labels.append(Label(name, box, xy, visibility))
        photos.append(Photo(f"{prefix}{index}.jpg", *size, lambda: data, tuple(labels)))
    return Dataset(tuple(ObjectClass(*kind) for kind in classes), tuple(photos))


def assert_same(found, wanted):
    assert [(c.name, c.parts) for c in found.classes] == [(c.name, c.parts) for c in wanted.classes]
    assert len(found.photos) == len(wanted.photos)
    for a, b in zip(found.photos, wanted.photos, strict=True):
        assert a.name.casefold().endswith(b.name.casefold())
        assert (a.width, a.height, a.labelled, a.split) == (b.width, b.height, b.labelled, b.split)
        for x, y in zip(a.labels, b.labels, strict=True):
            assert (x.class_name, x.ignored) == (y.class_name, y.ignored)
            np.testing.assert_allclose(x.box_xywh, y.box_xywh, atol=1e-3)
            np.testing.assert_allclose(x.parts_xy, y.parts_xy, atol=1e-3)
            np.testing.assert_array_equal(x.visibility, y.visibility)


def with_photos(dataset, label_files):
    return label_files | {f"images/{photo.name}": photo.read() for photo in dataset.photos}


def _parts(dataset, label, unlabelled=False):
    """The name, x, y and visibility of each labelled part."""
    [kind] = [kind for kind in dataset.classes if kind.name == label.class_name]
    rows = zip(kind.parts, *label.parts_xy.T.tolist(), label.visibility.tolist(), strict=True)
    return [row for row in rows if row[3] or unlabelled]


def _corners(label):
    x, y, width, height = label.box_xywh
    return x, y, x + width, y + height


def _json(document):
    return json.dumps(document, indent=1, ensure_ascii=False)


def coco(dataset):
    ids = {kind.name: index for index, kind in enumerate(dataset.classes, 1)}
    labels = [(i, label) for i, photo in enumerate(dataset.photos) for label in photo.labels]
    document = {
        "categories": [
            {"id": ids[kind.name], "name": kind.name, "keypoints": kind.parts}
            for kind in dataset.classes
        ],
        "images": [
            {"id": i, "file_name": f"images/{p.name}", "width": p.width, "height": p.height}
            for i, p in enumerate(dataset.photos)
        ],
        "annotations": [
            {
                "id": index,
                "image_id": image_id,
                "category_id": ids[label.class_name],
                "bbox": label.box_xywh,
                "keypoints": [v for row in _parts(dataset, label, True) for v in row[1:]],
            }
            for index, (image_id, label) in enumerate(labels)
        ],
    }
    return {"annotations.json": json.dumps(document, ensure_ascii=False)}


def yolo(dataset):
    names = [kind.name for kind in dataset.classes]
    count = max(len(kind.parts) for kind in dataset.classes)
    config = f"train: images\nnames: {json.dumps(names, ensure_ascii=False)}\n"
    if count:
        config += f"kpt_shape: [{count}, 3]\nkpt_names:\n"
        for index, kind in enumerate(dataset.classes):
            config += f"  {index}: {json.dumps(kind.parts, ensure_ascii=False)}\n"
    files = {"data.yaml": config}
    for photo in dataset.photos:
        text = ""
        for label in photo.labels:
            (x, y, w, h), width, height = label.box_xywh, photo.width, photo.height
            row = [names.index(label.class_name), (x + w / 2) / width, (y + h / 2) / height]
            row += [w / width, h / height]
            for _, x, y, state in _parts(dataset, label, True):
                row += [x / width, y / height, state]
            text += " ".join(map(str, row + [0] * (5 + 3 * count - len(row)))) + "\n"
        files[f"labels/{photo.name[:-4]}.txt"] = text
    return files


def cvat(dataset):
    lines = ["<annotations>", "<version>1.1</version>", "<meta><task><labels>"]
    for kind in dataset.classes:
        name = escape(kind.name)
        lines.append(f"<label><name>{name}</name></label>")
        for part in kind.parts:
            lines.append(f"<label><name>{escape(part)}</name><parent>{name}</parent></label>")
    lines.append("</labels></task></meta>")
    for photo in dataset.photos:
        path = quoteattr(f"images/{photo.name}")
        lines.append(f'<image name={path} width="{photo.width}" height="{photo.height}">')
        for group, label in enumerate(photo.labels, 1):
            common = f'label={quoteattr(label.class_name)} group_id="{group}"'
            corners = 'xtl="{}" ytl="{}" xbr="{}" ybr="{}"'.format(*_corners(label))
            lines += [f"<box {common} {corners}/>", f"<skeleton {common}>"]
            lines += [
                f'<points label={quoteattr(part)} points="{x},{y}" '
                f'outside="{state == 0:d}" occluded="{state == 1:d}"/>'
                for part, x, y, state in reversed(_parts(dataset, label, True))
            ]
            lines.append("</skeleton>")
        lines.append("</image>")
    return {"annotations.xml": "\n".join([*lines, "</annotations>\n"])}


def label_studio(dataset):
    tasks = []
    for photo in dataset.photos:
        results, to_x, to_y = [], 100 / photo.width, 100 / photo.height
        size = {"original_width": photo.width, "original_height": photo.height}
        for index, label in enumerate(photo.labels):
            x, y, w, h = label.box_xywh
            value = {"x": x * to_x, "y": y * to_y, "width": w * to_x, "height": h * to_y}
            value["rectanglelabels"] = [label.class_name]
            results.append({"id": f"r{index}", "type": "rectanglelabels", "value": value, **size})
            for part, x, y, _ in _parts(dataset, label):
                value = {"x": x * to_x, "y": y * to_y, "width": 0.2, "keypointlabels": [part]}
                ids = {"id": f"k{len(results)}", "parentID": f"r{index}"}
                results.append({"type": "keypointlabels", "value": value, **ids, **size})
        data = {"image": f"/data/upload/3/0a1b2c3d-{photo.name}"}
        tasks.append({"data": data, "annotations": [{"result": results}]})
    return {"project.json": json.dumps(tasks, ensure_ascii=False)}


def labelme(dataset):
    files = {}
    for photo in dataset.photos:
        shapes = []
        for group, label in enumerate(photo.labels):
            corners = np.reshape(_corners(label), (2, 2)).tolist()
            shapes.append(
                {
                    "label": label.class_name,
                    "points": corners,
                    "group_id": group,
                    "shape_type": "rectangle",
                }
            )
            for part, x, y, state in _parts(dataset, label):
                shapes.append(
                    {
                        "label": part,
                        "points": [[x, y]],
                        "group_id": group,
                        "shape_type": "point",
                        "flags": {"occluded": state == 1},
                    }
                )
        size = {"imageWidth": photo.width, "imageHeight": photo.height}
        document = {"shapes": shapes, "imagePath": f"../images/{photo.name}", **size}
        files[f"json/{photo.name[:-4]}.json"] = _json(document)
    return files


def voc(dataset):
    box = "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>"
    files = {}
    for photo in dataset.photos:
        lines = ["<annotation>", f"<filename>{escape(photo.name)}</filename>"]
        lines.append(f"<size><width>{photo.width}</width><height>{photo.height}</height></size>")
        for label in photo.labels:
            lines += [
                f"<object><name>{escape(label.class_name)}</name>",
                box.format(*_corners(label)),
            ]
            for part, x, y, _ in _parts(dataset, label):
                around = box.format(x - 1, y - 1, x + 1, y + 1)
                lines.append(f"<part><name>{escape(part)}</name>{around}</part>")
            lines.append("</object>")
        files[f"Annotations/{photo.name[:-4]}.xml"] = "\n".join([*lines, "</annotation>\n"])
    return files


def imglab(dataset):
    lines = ["<dataset>", "<images>"]
    for photo in dataset.photos:
        lines.append(f"<image file={quoteattr(f'images/{photo.name}')}>")
        for label in photo.labels:
            lines.append("<box left='{}' top='{}' width='{}' height='{}'>".format(*label.box_xywh))
            lines.append(f"<label>{escape(label.class_name)}</label>")
            for part, x, y, _ in _parts(dataset, label):
                lines.append(f"<part name={quoteattr(part)} x='{x}' y='{y}'/>")
            lines.append("</box>")
        lines.append("</image>")
    return {"imglab.xml": "\n".join([*lines, "</images>", "</dataset>\n"])}


def deeplabcut(dataset):
    [kind] = dataset.classes
    columns = [(animal, part, axis) for animal in "ab" for part in kind.parts for axis in "xy"]
    rows = [["scorer", *["me"] * len(columns)]]
    rows += zip(("individuals", "bodyparts", "coords"), *columns, strict=True)
    for photo in dataset.photos:
        parts = [part for label in photo.labels for part in _parts(dataset, label, True)]
        cells = [str(value) if state else "" for _, x, y, state in parts for value in (x, y)]
        rows.append([f"images/{photo.name}", *cells, *[""] * (len(columns) - len(cells))])
    return {"CollectedData_me.csv": "".join(",".join(row) + "\n" for row in rows)}


def tps(dataset):
    lines = []
    for photo in dataset.photos:
        for label in photo.labels:
            lines.append(f"LM={len(label.visibility)}")
            for _, x, y, state in _parts(dataset, label, True):
                lines.append(f"{x:.5f} {photo.height - y:.5f}" if state else "-1 -1")
            lines += [f"IMAGE=images/{photo.name}", f"ID={len(lines)}", "SCALE=0.01"]
    return {"landmarks.tps": "\n".join(lines) + "\n"}


def _via_regions(dataset, photo):
    for group, label in enumerate(photo.labels):
        box = dict(zip(("x", "y", "width", "height"), label.box_xywh, strict=True))
        yield {"name": "rect", **box}, {"class": label.class_name, "object_id": str(group)}
        for part, x, y, state in _parts(dataset, label):
            attributes = {"part": part, "object_id": str(group), "occluded": {"yes": state == 1}}
            yield {"name": "point", "cx": x, "cy": y}, attributes


def via(dataset):
    photos = {
        f"{photo.name}512": {
            "filename": photo.name,
            "size": 512,
            "regions": [
                {"shape_attributes": shape, "region_attributes": attributes}
                for shape, attributes in _via_regions(dataset, photo)
            ],
            "file_attributes": {},
        }
        for photo in dataset.photos
    }
    project = {"_via_settings": {}, "_via_img_metadata": photos, "_via_attributes": {"region": {}}}
    return {"via_project.json": json.dumps(project, ensure_ascii=False)}


def via_csv(dataset):
    table = io.StringIO()
    table.write("filename,file_size,file_attributes,region_count,region_id,")
    table.write("region_shape_attributes,region_attributes\n")
    for photo in dataset.photos:
        regions = list(_via_regions(dataset, photo))
        csv.writer(table, lineterminator="\n").writerows(
            [
                photo.name,
                512,
                "{}",
                len(regions),
                index,
                *(json.dumps(x, ensure_ascii=False) for x in region),
            ]
            for index, region in enumerate(regions)
        )
    return {"via_export_csv.csv": table.getvalue()}


WRITERS = {
    writer.__name__: writer
    for writer in (
        coco,
        yolo,
        cvat,
        label_studio,
        labelme,
        voc,
        imglab,
        deeplabcut,
        tps,
        via,
        via_csv,
    )
}
