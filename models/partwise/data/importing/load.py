"""`load_dataset`: a folder, a zip or a label file to a Dataset."""

import io
import posixpath
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import BinaryIO, get_args

import numpy as np

from partwise.data.dataset import Dataset, Label, ObjectClass, Photo
from partwise.data.files import (
    PHOTO_FOLDER,
    File,
    Files,
    common_folder,
    list_around,
    list_folder,
    list_zip,
    suffix_of,
)
from partwise.data.images import open_picture
from partwise.data.importing.audit_labels import audit_labels
from partwise.data.importing.convert_coordinates import Coordinates, convert_labels
from partwise.data.importing.formats import class_folders, geometry
from partwise.data.importing.match_photos import MatchedPhoto, match_photos
from partwise.data.importing.read_files import (
    FORMAT_NAMES,
    LABEL_SUFFIXES,
    YAML_SUFFIXES,
    ReadFiles,
    is_yolo_config,
    read_files,
)
from partwise.data.importing.unify_names import ClassIndex, unify_names
from partwise.data.importing.validate_labels import EmptyLabelError, check_object_count, clean_label
from partwise.data.warning_log import WarningLog, listed
from partwise.errors import ArchiveError, LabelError, LimitError, OptionError
from partwise.limits import MAX_IMAGE_BYTES, MAX_PHOTOS

_ARCHIVE_SUFFIXES = (".zip", ".7z", ".rar", ".tar", ".tgz", ".gz", ".bz2", ".xz", ".zst")

Source = str | PathLike[str] | BinaryIO | bytes


def load_dataset(source: Source, *, coordinates: Coordinates | None = None) -> Dataset:
    """Read photos and their labels from a folder, a zip (also open, or as bytes) or a label file.

    The format is recognised from the content. Every photo is checked to be whole, but none is kept
    in memory: `Photo.read` goes back to `source`, so an open file must stay open. What was left
    out or guessed is in `Dataset.warnings`.

    `coordinates` says whether the labels were drawn on the "upright" or the "stored" pixels of
    photos that EXIF turns. It is needed only where the labels themselves leave that open.

    Raises ArchiveError, ImageError, LabelError or LimitError.
    """
    if coordinates not in (None, *get_args(Coordinates)):
        raise OptionError(f"'coordinates' must be 'upright' or 'stored', not {coordinates!r}.")
    files, chosen = _list(source)
    log = WarningLog()
    found = _read_labels(files, chosen, log)
    class_index = unify_names(found.label_files, log)
    matches = match_photos(files, found, log, listed_only=chosen is not None)
    if len(matches) > MAX_PHOTOS:
        raise LimitError(f"There are {len(matches):,} photos; the limit is {MAX_PHOTOS:,}.")
    for path in files.keys() & {matched.path for matched in matches}:
        files[path].check_size(MAX_IMAGE_BYTES)
    for name in found.unknown:
        log.add("Files that are neither photos nor labels were passed over", name)

    reader = _PhotoReader(class_index, coordinates, log, common_folder(p.path for p in matches))
    photos = tuple(map(reader.read, matches))
    reader.check_most_fit(photos)
    if any(photo.labelled for photo in photos):
        for photo in photos:
            if not photo.labelled:
                log.add("Photos that have no labels won't be trained on", photo.name)
    elif above := _export_around(source):
        log.add("Found no labels. If they lie beside the photos' folder, give the one above", above)

    dataset = Dataset(_classes_in_use(class_index.classes, photos, log), photos)
    dataset = _with_geometry(dataset, found.geometries, log)
    audit_labels(dataset, log)
    return replace(dataset, warnings=log.lines())


def _export_around(source: Source) -> str | None:
    """The folder that holds `source`, if that is named like an export's `images` or lies in it."""
    if isinstance(source, str | PathLike) and (path := Path(source)).is_dir():
        for folder in (path.absolute(), path.absolute().parent):
            if PHOTO_FOLDER.fullmatch(folder.name):
                return str(folder.parent)
    return None


def _list(source: Source) -> tuple[Files, str | None]:
    """The files of `source`, and the label file's name if `source` is one."""
    if isinstance(source, bytes):
        source = io.BytesIO(source)
    if not isinstance(source, str | PathLike):
        if not hasattr(source, "seek"):
            raise ArchiveError(
                "A dataset is one folder, zip or label file, "
                f"not a {type(source).__name__}. Give its path."
            )
        return list_zip(source), None
    path = Path(source)
    if path.is_dir():
        return list_folder(path), None
    if not path.is_file():
        raise ArchiveError(f"There is no folder, zip or label file at '{path}'. Check the path.")
    file = File(path.name, 0, path)
    if suffix_of(file.name) in _ARCHIVE_SUFFIXES or file.read(4) == b"PK\3\4":
        return list_zip(path), None
    if file.is_photo:
        raise LabelError(f"'{path}' is a photo. Give the folder or zip of photos and their labels.")
    return list_around(path)


def _read_labels(files: Files, chosen: str | None, log: WarningLog) -> ReadFiles:
    photos = [name for name, file in files.items() if file.is_photo]
    others = [file for file in files.values() if not file.is_photo]
    if chosen:
        others = [file for file in others if _goes_with(file.name, chosen)]
    found = read_files(others, log, chosen)
    if any(parsed.records for parsed in found.label_files):
        return found
    packed = [name for name in found.unknown if suffix_of(name) in _ARCHIVE_SUFFIXES]
    if packed and not photos:
        raise ArchiveError(
            f"Found no photos, and archives inside a zip or folder are not opened: {listed(packed)}"
            ". Unpack them, and put the photos and their labels together."
        )
    if not chosen and (parsed := class_folders.read(photos, log)):
        found.label_files = [parsed]
    elif chosen or not photos or any(suffix_of(n) in LABEL_SUFFIXES for n in found.unknown):
        names = [chosen] if chosen else [*(file.name for file in others), *photos]
        message = (
            f"Found no labelled photos. Files found: {listed(names) or 'none'}. "
            f"Give photos with labels in one of these formats: {FORMAT_NAMES}; "
            "or one folder of photos for each class; or photos alone."
        )
        if chosen:
            message += " If that file holds a project's settings, give the project's folder."
        raise LabelError(" ".join([message, *log.lines()]))
    return found


def _goes_with(name: str, chosen: str) -> bool:
    """Whether a file is read too when only `chosen` is asked for."""
    if name == chosen:
        return True
    if suffix_of(chosen) in YAML_SUFFIXES and suffix_of(name) == ".txt":
        return True
    companion = posixpath.basename(name).lower() == geometry.FILE_NAME or (
        suffix_of(chosen) == ".txt" and is_yolo_config(name)
    )
    return companion and posixpath.dirname(name) == posixpath.dirname(chosen)


@dataclass
class _PhotoReader:
    class_index: ClassIndex
    coordinates: Coordinates | None
    log: WarningLog
    root: str  # the folder that photos' names start from
    empty: tuple[EmptyLabelError, int] | None = None  # the first such label, and the count

    def read(self, matched: MatchedPhoto) -> Photo:
        name = matched.path.removeprefix(self.root)
        picture = open_picture(matched.read(), name=matched.path)
        picture.check()
        photo = Photo(name, picture.width, picture.height, matched.read, (), False, matched.split)
        mentions = [mention for mention in matched.mentions if mention.record.labelled]
        if not mentions:
            return photo
        versions = []
        for mention in mentions:
            check_object_count(len(mention.record.labels), name)
            versions.append(
                convert_labels(
                    mention.record, picture, name, self.class_index, self.coordinates, self.log
                )
            )
            if not _same_labels(versions[0], versions[-1]):
                first, other = mentions[0].file, mention.file
                who = f"'{first}' lists '{name}' twice, with different labels"
                if first != other:
                    who = f"'{first}' and '{other}' label '{name}' differently"
                raise LabelError(f"{who}. Keep one of the two.")
        labels = tuple(filter(None, (self._clean(label, photo) for label in versions[0])))
        return replace(photo, labels=labels, labelled=bool(labels) or not versions[0])

    def check_most_fit(self, photos: tuple[Photo, ...]) -> None:
        """A stray label is left out, but where most are astray the files don't belong together."""
        if self.empty and self.empty[1] > sum(len(photo.labels) for photo in photos):
            error, count = self.empty
            raise LabelError(
                f"{error} That holds for most labels ({count:,}): check that they are of these "
                "photos, and in their format's units."
            )

    def _clean(self, label: Label, photo: Photo) -> Label | None:
        try:
            return clean_label(label, photo.name, photo.width, photo.height, self.log)
        except EmptyLabelError as error:
            self.log.add(f"A label that {error.reason} was left out", photo.name)
            first, count = self.empty or (error, 0)
            self.empty = first, count + 1
            return None


def _same_labels(first: list[Label], second: list[Label]) -> bool:
    """Equal but for their order, and for what one format rounds and another doesn't."""
    if first is second:
        return True
    ordered = [
        sorted(labels, key=lambda x: (x.class_name, x.box_xywh)) for labels in (first, second)
    ]
    return len(first) == len(second) and all(
        (a.class_name, a.ignored) == (b.class_name, b.ignored)
        and np.array_equal(a.visibility, b.visibility)
        and np.allclose(a.box_xywh, b.box_xywh, atol=1)
        and np.allclose(a.parts_xy[a.visibility > 0], b.parts_xy[b.visibility > 0], atol=1)
        for a, b in zip(*ordered, strict=True)
    )


def _classes_in_use(
    classes: tuple[ObjectClass, ...], photos: tuple[Photo, ...], log: WarningLog
) -> tuple[ObjectClass, ...]:
    """Without any label yet, all declared classes stay, to be labelled later."""
    used = {label.class_name for photo in photos for label in photo.labels}
    for cls in classes:
        if used and cls.name not in used:
            log.add("Classes that no photo shows were left out", cls.name)
    return tuple(cls for cls in classes if cls.name in used or not used)


def _with_geometry(dataset: Dataset, found: list[geometry.Geometry], log: WarningLog) -> Dataset:
    if not found:
        return dataset
    for other in found[1:]:
        if replace(other, file=found[0].file) != found[0]:
            raise LabelError(f"'{found[0].file}' and '{other.file}' differ. Keep one of the two.")
    classes = geometry.with_shapes(dataset.classes, found[0], log)
    return replace(dataset, classes=classes, camera_matrix=found[0].camera_matrix)
