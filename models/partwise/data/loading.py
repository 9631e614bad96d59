"""`load_dataset`: a folder, a zip or a label file to a Dataset."""

import io
import posixpath
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import BinaryIO, get_args

import numpy as np

from partwise.data.cleaning import UnplacedLabelError, check_object_count, clean_label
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
from partwise.data.formats import class_folders, geometry
from partwise.data.formats.recognition import (
    FORMAT_NAMES,
    LABEL_SUFFIXES,
    YAML_SUFFIXES,
    LabelFiles,
    is_yolo_config,
    read_label_files,
)
from partwise.data.images import open_picture
from partwise.data.matching import Pairing, pair_up
from partwise.data.naming import Vocabulary, settle_names
from partwise.data.notes import Notes, listed
from partwise.data.placing import Coordinates, place_labels
from partwise.data.survey import note_weak_spots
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
    files, label_file = _list(source)
    notes = Notes()
    found = _read_labels(files, label_file, notes)
    vocabulary = settle_names(found.sheets, notes)
    pairings = pair_up(files, found, notes, listed_only=label_file is not None)
    _check_photos(pairings, files)
    for name in found.unknown:
        notes.add("Files that are neither photos nor labels were passed over", name)

    reader = _PhotoReader(vocabulary, coordinates, notes, common_folder(p.path for p in pairings))
    photos = tuple(map(reader.read, pairings))
    reader.check_most_fit(photos)
    if any(photo.labelled for photo in photos):
        for photo in photos:
            if not photo.labelled:
                notes.add("Photos that have no labels won't be trained on", photo.name)
    elif above := _export_around(source):
        notes.add(
            "Found no labels. If they lie beside the photos' folder, give the one above", above
        )

    dataset = Dataset(_classes_in_use(vocabulary.classes, photos, notes), photos)
    dataset = _with_geometry(dataset, found.geometries, notes)
    note_weak_spots(dataset, notes)
    return replace(dataset, warnings=notes.lines())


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


def _read_labels(files: Files, label_file: str | None, notes: Notes) -> LabelFiles:
    photos = [name for name, file in files.items() if file.is_photo]
    others = [file for file in files.values() if not file.is_photo]
    if label_file:
        others = [file for file in others if _goes_with(file.name, label_file)]
    found = read_label_files(others, notes, label_file)
    if any(sheet.entries for sheet in found.sheets):
        return found
    packed = [name for name in found.unknown if suffix_of(name) in _ARCHIVE_SUFFIXES]
    if packed and not photos:
        raise ArchiveError(
            f"Found no photos, and archives inside a zip or folder are not opened: {listed(packed)}"
            ". Unpack them, and put the photos and their labels together."
        )
    if not label_file and (sheet := class_folders.read(photos, notes)):
        found.sheets = [sheet]
    elif label_file or not photos or any(suffix_of(n) in LABEL_SUFFIXES for n in found.unknown):
        names = [label_file] if label_file else [*(file.name for file in others), *photos]
        message = (
            f"Found no labelled photos. Files found: {listed(names) or 'none'}. "
            f"Give photos with labels in one of these formats: {FORMAT_NAMES}; "
            "or one folder of photos for each class; or photos alone."
        )
        if label_file:
            message += " If that file holds a project's settings, give the project's folder."
        raise LabelError(" ".join([message, *notes.lines()]))
    return found


def _goes_with(name: str, label_file: str) -> bool:
    """Whether a file is read too when only `label_file` is asked for."""
    if name == label_file:
        return True
    if suffix_of(label_file) in YAML_SUFFIXES and suffix_of(name) == ".txt":
        return True
    companion = posixpath.basename(name).lower() == geometry.FILE_NAME or (
        suffix_of(label_file) == ".txt" and is_yolo_config(name)
    )
    return companion and posixpath.dirname(name) == posixpath.dirname(label_file)


def _check_photos(pairings: list[Pairing], files: Files) -> None:
    if len(pairings) > MAX_PHOTOS:
        raise LimitError(f"There are {len(pairings):,} photos; the limit is {MAX_PHOTOS:,}.")
    for pairing in pairings:
        if pairing.path in files:
            files[pairing.path].check_size(MAX_IMAGE_BYTES)


@dataclass
class _PhotoReader:
    vocabulary: Vocabulary
    coordinates: Coordinates | None
    notes: Notes
    root: str  # the folder that photos' names start from
    unplaced: tuple[UnplacedLabelError, int] | None = None  # the first such label, and the count

    def read(self, pairing: Pairing) -> Photo:
        name = pairing.path.removeprefix(self.root)
        picture = open_picture(pairing.read(), name=pairing.path)
        picture.check()
        photo = Photo(name, picture.width, picture.height, pairing.read, (), False, pairing.split)
        claims = [claim for claim in pairing.claims if claim.entry.labelled]
        if not claims:
            return photo
        versions = []
        for claim in claims:
            check_object_count(len(claim.entry.marks), name)
            versions.append(
                place_labels(
                    claim.entry, picture, name, self.vocabulary, self.coordinates, self.notes
                )
            )
            if not _same_labels(versions[0], versions[-1]):
                first, other = claims[0].file, claim.file
                who = f"'{first}' lists '{name}' twice, with different labels"
                if first != other:
                    who = f"'{first}' and '{other}' label '{name}' differently"
                raise LabelError(f"{who}. Keep one of the two.")
        labels = tuple(filter(None, (self._clean(label, photo) for label in versions[0])))
        return replace(photo, labels=labels, labelled=bool(labels) or not versions[0])

    def check_most_fit(self, photos: tuple[Photo, ...]) -> None:
        """A stray label is left out, but where most are astray the files don't belong together."""
        if self.unplaced and self.unplaced[1] > sum(len(photo.labels) for photo in photos):
            error, count = self.unplaced
            raise LabelError(
                f"{error} That holds for most labels ({count:,}): check that they are of these "
                "photos, and in their format's units."
            )

    def _clean(self, label: Label, photo: Photo) -> Label | None:
        try:
            return clean_label(label, photo.name, photo.width, photo.height, self.notes)
        except UnplacedLabelError as error:
            self.notes.add(f"A label that {error.reason} was left out", photo.name)
            first, count = self.unplaced or (error, 0)
            self.unplaced = first, count + 1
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
    classes: tuple[ObjectClass, ...], photos: tuple[Photo, ...], notes: Notes
) -> tuple[ObjectClass, ...]:
    """Without any label yet, all declared classes stay, to be labelled later."""
    used = {label.class_name for photo in photos for label in photo.labels}
    for kind in classes:
        if used and kind.name not in used:
            notes.add("Classes that no photo shows were left out", kind.name)
    return tuple(kind for kind in classes if kind.name in used or not used)


def _with_geometry(dataset: Dataset, found: list[geometry.Geometry], notes: Notes) -> Dataset:
    if not found:
        return dataset
    for other in found[1:]:
        if replace(other, file=found[0].file) != found[0]:
            raise LabelError(f"'{found[0].file}' and '{other.file}' differ. Keep one of the two.")
    classes = geometry.with_shapes(dataset.classes, found[0], notes)
    return replace(dataset, classes=classes, camera_matrix=found[0].camera_matrix)
