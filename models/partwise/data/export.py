"""`export_dataset`: any dataset as a zip in COCO's or YOLO's layout."""

import io
import json
import posixpath
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO, Literal, get_args

import numpy as np
import yaml
from PIL import Image

from partwise.arrays import Floats, to_xy
from partwise.data.dataset import Dataset, Label, ObjectClass, Photo, Visibility, category_ids
from partwise.data.files import PHOTO_FOLDER, is_junk, is_photo_name, safe_path, stem_of, suffix_of
from partwise.data.images import open_picture
from partwise.data.importing.formats import coco, geometry
from partwise.data.importing.records import EXPORTER
from partwise.data.importing.splits import SPLITS, split_of_name
from partwise.data.warning_log import WarningLog
from partwise.errors import ArchiveError, OptionError
from partwise.limits import MAX_NESTING
from partwise.saving import replacing
from partwise.turned_box import TurnedBox

ExportFormat = Literal["coco", "yolo"]

_YOLO_FOLDERS = {"train": "train", "valid": "val", "test": "test"}
# The formats that every release of Ultralytics reads, and the suffixes that it looks for.
_YOLO_SUFFIXES = {
    "JPEG": (".jpg", ".jpeg"),
    "PNG": (".png",),
    "BMP": (".bmp",),
    "TIFF": (".tif", ".tiff"),
    "WEBP": (".webp",),
}
_MAX_FOLDERS = MAX_NESTING - 2  # of a photo's name, which goes under images/SPLIT/
_SAME_BOX = 0.05  # of its longer side


def export_dataset(
    dataset: Dataset, format: ExportFormat, target: str | PathLike[str] | BinaryIO
) -> tuple[str, ...]:
    """Write the photos and their labels as a zip, one photo at a time.

    A file object needn't be seekable. A path is replaced only once the zip is whole. Returns
    warnings that name the labels which the format can't hold.
    """
    if format not in get_args(ExportFormat):
        raise OptionError(f"The export format must be 'coco' or 'yolo', not {format!r}.")
    if isinstance(target, str | PathLike):
        return _export_to_path(dataset, format, Path(target))
    log = WarningLog()
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        if format == "coco":
            _write_coco(dataset, archive)
        else:
            _write_yolo(dataset, archive, log)
        _write_geometry(dataset, archive)
    return log.lines()


def _export_to_path(dataset: Dataset, format: ExportFormat, path: Path) -> tuple[str, ...]:
    try:
        with replacing(path) as draft, draft.open("wb") as file:
            return export_dataset(dataset, format, file)
    except OSError as error:
        raise ArchiveError(f"'{path}' can't be written: {error.strerror}.") from error


def _write_photos(
    dataset: Dataset,
    archive: zipfile.ZipFile,
    place: Callable[[Photo, list[str]], tuple[str, bytes]],
) -> list[tuple[Photo, str]]:
    """Write each photo under images/. `place` gives its path and file, from its name's steps."""
    written, taken = [], dict[str, int]()
    for photo in dataset.photos:
        steps = [step.lstrip(". ").rstrip() or "photo" for step in safe_path(photo.name).split("/")]
        # An import passes over folders such as __MACOSX.
        steps = [f"{step}_" if is_junk(step) else step for step in steps[-_MAX_FOLDERS - 1 :]]
        path, data = place(photo, steps)
        # Stems must differ, for YOLO's text files, and in more than case, for Windows and macOS.
        stem, suffix = posixpath.splitext(path)
        while (key := stem.casefold()) in taken:
            taken[key] += 1
            stem = f"{stem}_{taken[key]}"
        taken[key] = 1
        archive.writestr(f"images/{stem}{suffix}", data, zipfile.ZIP_STORED)
        written.append((photo, stem + suffix))
    return written


def _write_geometry(dataset: Dataset, archive: zipfile.ZipFile) -> None:
    shapes = {cls.name: cls.parts_xyz_mm for cls in dataset.classes if cls.parts_xyz_mm}
    if dataset.camera_matrix or shapes:
        document = {"camera_matrix": dataset.camera_matrix, "parts_xyz_mm": shapes}
        archive.writestr(geometry.FILE_NAME, json.dumps(document))


def _write_coco(dataset: Dataset, archive: zipfile.ZipFile) -> None:
    ids = category_ids(dataset.classes)
    categories = [_coco_category(cls, ids[cls.name]) for cls in dataset.classes]
    written = _write_photos(dataset, archive, _coco_place)
    for split in SPLITS:
        in_split = [(photo, path) for photo, path in written if photo.split == split]
        if not in_split and split != "train":
            continue
        own = [(photo, path) for photo, path in in_split if photo.labelled]
        images = ({"id": number} | _coco_image(*each) for number, each in enumerate(own, 1))
        unlabelled = (_coco_image(photo, path) for photo, path in in_split if not photo.labelled)
        labels = ((n, label) for n, (photo, _) in enumerate(own, 1) for label in photo.labels)
        annotations = (
            {"id": number, "image_id": image_id, "category_id": ids[label.class_name]}
            | _coco_annotation(label)
            for number, (image_id, label) in enumerate(labels, 1)
        )
        with io.TextIOWrapper(archive.open(f"{split}.json", "w"), "utf-8") as file:
            lists = {"categories": categories, "images": images, "annotations": annotations}
            file.writelines(_json_lists(lists | {coco.UNLABELLED_KEY: unlabelled}))


def _coco_image(photo: Photo, path: str) -> dict[str, Any]:
    return {"file_name": path, "width": photo.width, "height": photo.height}


def _coco_place(photo: Photo, steps: list[str]) -> tuple[str, bytes]:
    """A name that began with images/ could be taken for a path from the zip's root."""
    path = "/".join([*(step for step in steps[:-1] if step.lower() != "images"), steps[-1]])
    data = photo.read()
    if not is_photo_name(path):
        format = open_picture(data, name=photo.name).format
        path += _YOLO_SUFFIXES.get(format, [f".{format.lower()}"])[0]
    return path, data


def _json_lists(lists: Mapping[str, Iterable[dict[str, Any]]]) -> Iterator[str]:
    """A COCO document in pieces, a record a line, so that it is never whole in memory."""
    yield json.dumps({"info": {"exported_by": EXPORTER}, "licenses": []}).removesuffix("}")
    for key, records in lists.items():
        yield f',\n"{key}": ['
        for index, record in enumerate(records):
            yield (",\n" if index else "\n") + json.dumps(record)
        yield "]"
    yield "}\n"


def _coco_category(cls: ObjectClass, category_id: int | None) -> dict[str, Any]:
    edges = [[a + 1, b + 1] for a, b in cls.skeleton]
    parts = {"keypoints": cls.parts, "skeleton": edges} if cls.parts else {}
    flips = {"flip_idx": cls.flip_idx} if cls.flip_idx else {}
    return {"id": category_id, "name": cls.name, "supercategory": "", **parts, **flips}


def _coco_annotation(label: Label) -> dict[str, Any]:
    box = [float(value) for value in label.box_xywh]
    fields: dict[str, Any] = {"bbox": box, "area": box[2] * box[3], "iscrowd": int(label.ignored)}
    if label.turned_box:
        fields["segmentation"] = [to_xy(label.turned_box.corners).ravel().tolist()]
    if label.individual:
        fields["attributes"] = {"individual": label.individual}  # as CVAT reads and writes them
    if len(label.visibility):
        fields["keypoints"] = [
            value
            for (x, y), state in zip(
                label.parts_xy.tolist(), label.visibility.tolist(), strict=True
            )
            for value in ((x, y, state) if state else (0, 0, 0))
        ]
        fields["num_keypoints"] = int(np.count_nonzero(label.visibility))
    return fields


def _write_yolo(dataset: Dataset, archive: zipfile.ZipFile, log: WarningLog) -> None:
    indices = {cls.name: index for index, cls in enumerate(dataset.classes)}
    n_parts = max((len(cls.parts) for cls in dataset.classes), default=0)
    oriented = not n_parts and _all_are_turned_boxes(dataset)
    for photo, path in _write_photos(dataset, archive, partial(_yolo_place, log)):
        if not photo.labelled:
            log.add("YOLO trainers take unlabelled photos for ones with no object", photo.name)
            continue
        labels = [label for label in photo.labels if not label.ignored]
        if len(labels) < len(photo.labels):
            log.add("YOLO can't mark objects to ignore, so they were left out", photo.name)
        if not oriented and any(label.turned_box for label in labels):
            log.add("YOLO can't hold a turned box beside a box or parts; COCO can", photo.name)
        row = _obb_row if oriented else partial(_yolo_row, n_parts=n_parts, log=log)
        rows = (row(label, indices[label.class_name], photo) for label in labels)
        archive.writestr(f"labels/{posixpath.splitext(path)[0]}.txt", "".join(rows))

    splits = {_YOLO_FOLDERS[photo.split] for photo in dataset.photos}
    # Ultralytics insists on a validation set.
    config: dict[str, Any] = {"train": "images/train", "val": "images/train"}
    config |= {split: f"images/{split}" for split in sorted(splits, reverse=True)}
    config["names"] = dict(enumerate(indices))
    if n_parts:
        config["kpt_shape"] = [n_parts, 3]
        config["kpt_names"] = {indices[cls.name]: list(cls.parts) for cls in dataset.classes}
        config |= _yolo_flips(dataset.classes, n_parts)
    config["exported_by"] = EXPORTER
    archive.writestr("data.yaml", yaml.safe_dump(config, sort_keys=False, allow_unicode=True))


def _yolo_flips(classes: tuple[ObjectClass, ...], n_parts: int) -> dict[str, Any]:
    """Ultralytics has one flip_idx for all classes, so those that differ go under another key."""
    flips = {
        index: [*(cls.flip_idx or ()), *range(len(cls.flip_idx or ()), n_parts)]
        for index, cls in enumerate(classes)
        if cls.parts
    }
    if not any(cls.flip_idx for cls in classes):
        return {}
    first, *others = flips.values()
    return {"class_flip_idx": flips} if any(x != first for x in others) else {"flip_idx": first}


def _yolo_place(log: WarningLog, photo: Photo, steps: list[str]) -> tuple[str, bytes]:
    """Folders to which YOLO gives a meaning can't stay in a photo's name."""
    folders = [
        step
        for step in steps[:-1]
        if not (split_of_name(step) or PHOTO_FOLDER.fullmatch(step) or step.lower() == "labels")
    ]
    name, data = steps[-1], photo.read()
    picture = open_picture(data, name=photo.name)
    if picture.format not in _YOLO_SUFFIXES:
        log.add("Photos in a format that Ultralytics doesn't read were saved as PNG", photo.name)
        Image.fromarray(picture.pixels()).save(buffer := io.BytesIO(), "PNG", compress_level=1)
        data = buffer.getvalue()
    suffixes = _YOLO_SUFFIXES.get(picture.format, (".png",))
    if suffix_of(name) not in suffixes:
        name = (stem_of(name) if is_photo_name(name) else name) + suffixes[0]
    return "/".join([_YOLO_FOLDERS[photo.split], *folders, name]), data


def _all_are_turned_boxes(dataset: Dataset) -> bool:
    """Whether some labels have turned boxes, and those alone would give their boxes back."""
    fits = []
    for photo in dataset.photos:
        for label in (label for label in photo.labels if label.turned_box):
            xy = _outline(label).clip(0, (photo.width, photo.height))
            box = *xy.min(axis=0), *np.ptp(xy, axis=0)
            fits.append(np.allclose(box, label.box_xywh, atol=_SAME_BOX * max(box[2:])))
    return bool(fits) and all(fits)


def _outline(label: Label) -> Floats:
    """The (4, 2) corners of its turned box, or else of its box."""
    return to_xy((label.turned_box or TurnedBox.of_box(label.box_xywh)).corners)


def _obb_row(label: Label, index: int, photo: Photo) -> str:
    corners = _outline(label) / (photo.width, photo.height)
    return " ".join(f"{value:.8g}" for value in [index, *corners.flat]) + "\n"


def _yolo_row(label: Label, index: int, photo: Photo, n_parts: int, log: WarningLog) -> str:
    size = photo.width, photo.height
    x, y, width, height = label.box_xywh
    box = np.divide([(x + width / 2, y + height / 2), (width, height)], size)
    parts = np.zeros((n_parts, 3))
    parts[: len(label.visibility)] = np.column_stack([label.parts_xy / size, label.visibility])
    unlabelled = parts[:, 2] == Visibility.UNLABELLED
    outside = ((parts[:, :2] < 0) | (parts[:, :2] > 1)).any(axis=1)
    if (outside & ~unlabelled).any():
        log.add("YOLO refuses parts outside the photo, so they became unlabelled", photo.name)
    parts[unlabelled | outside] = 0
    return " ".join(f"{value:.8g}" for value in [index, *box.flat, *parts.flat]) + "\n"
