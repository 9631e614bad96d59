"""`load_dataset`: a folder, a zip or a label file to a Dataset."""

import io
import re
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import BinaryIO, get_args

from partwise.data.dataset import Dataset
from partwise.data.files import (
    PHOTO_FOLDER,
    File,
    Files,
    list_around,
    list_folder,
    list_zip,
    suffix_of,
)
from partwise.data.importing.audit_labels import audit_labels
from partwise.data.importing.build_photos import build_photos
from partwise.data.importing.convert_coordinates import Coordinates
from partwise.data.importing.explain_unread import (
    ARCHIVE_SUFFIXES,
    check_without_labels,
    warn_of_unread,
)
from partwise.data.importing.formats import class_folders, geometry
from partwise.data.importing.interpret_parts import interpret_parts
from partwise.data.importing.match_photos import match_photos
from partwise.data.importing.prune_classes import prune_classes
from partwise.data.importing.read_files import read_files
from partwise.data.importing.records import ReadFiles
from partwise.data.importing.resolve_paths import PathResolver
from partwise.data.importing.turn_boxes import settle_turned_boxes
from partwise.data.importing.unify_names import unify_names
from partwise.data.warning_log import WarningLog
from partwise.errors import ArchiveError, LabelError, LimitError, OptionError
from partwise.limits import MAX_IMAGE_BYTES, MAX_PHOTOS

# What Ultralytics and DeepLabCut write into a project: predictions, plots and old copies of labels.
_GENERATED = re.compile(
    r"(?:(?!images/|labels/)[^/]+/)*"
    r"(?:runs/(?:detect|pose|segment|obb|train|val)/|labeled-data/[^/]+_labeled/"
    r"|(?:training-datasets|dlc-models[^/]*|evaluation-results[^/]*)/iteration-)"
)

Source = str | PathLike[str] | BinaryIO | bytes


def load_dataset(
    source: Source,
    *,
    coordinates: Coordinates | None = None,
    folders_as_classes: bool | None = False,
) -> Dataset:
    """Read photos and their labels from a folder, a zip (also open, or as bytes) or a label file.

    The format is recognised from the content. Every photo is checked to be whole, but none is kept
    in memory: `Photo.read` goes back to `source`, so an open file must stay open. What was left
    out or guessed is in `Dataset.warnings`.

    `coordinates` says whether the labels were drawn on the "upright" or the "stored" pixels of
    photos that EXIF turns. It is needed only where the labels themselves leave that open.

    `folders_as_classes` says whether photos with no label file are labelled by their folders'
    names. Training a categoriser does that too. With None, a source that holds nothing but folders
    of photos raises FoldersUnconfirmedError, so that a program can ask its user.

    Raises ArchiveError, FoldersUnconfirmedError, ImageError, LabelError or LimitError.
    """
    if coordinates not in (None, *get_args(Coordinates)):
        raise OptionError(f"'coordinates' must be 'upright' or 'stored', not {coordinates!r}.")
    files, chosen = _list(source)
    log = WarningLog()
    files, resolver, found = _read_labels(files, chosen, log)
    own_export = any(parsed.own_export for parsed in found.label_files)
    if not found.lists_photos and not own_export:
        check_without_labels(files, found.unknown, folders_as_classes, chosen, log)
    interpret_parts(found.label_files, log)
    class_index = unify_names(found.label_files, log)
    matches = match_photos(files, found, resolver, log, listed_only=chosen is not None)
    if len(matches) > MAX_PHOTOS:
        raise LimitError(f"There are {len(matches):,} photos; the limit is {MAX_PHOTOS:,}.")
    for path in files.keys() & {matched.path for matched in matches}:
        files[path].check_size(MAX_IMAGE_BYTES)
    warn_of_unread(files, found.unknown, log)

    dataset = Dataset(class_index.classes, build_photos(matches, class_index, coordinates, log))
    if folders_as_classes and not found.lists_photos:
        dataset = class_folders.label_by_folders(dataset)
    if any(photo.labelled for photo in dataset.photos):
        for photo in dataset.photos:
            if not photo.labelled:
                log.add("Photos that have no labels won't be trained on", photo.name)
    elif above := _export_around(source):
        log.add("Found no labels. If they lie beside the photos' folder, give the one above", above)
    dataset = geometry.apply(found.geometries, dataset, log)
    dataset = dataset if own_export else prune_classes(dataset, log)
    dataset = settle_turned_boxes(dataset)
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
    if suffix_of(file.name) in ARCHIVE_SUFFIXES or file.read(4) == b"PK\3\4":
        return list_zip(path), None
    if file.is_photo:
        raise LabelError(f"'{path}' is a photo. Give the folder or zip of photos and their labels.")
    return list_around(path)


def _read_labels(
    files: Files, chosen: str | None, log: WarningLog
) -> tuple[Files, PathResolver, ReadFiles]:
    """The files to import and what they say. What tools generated counts only if no other does."""
    generated = {name: start[0] for name in files if (start := _GENERATED.match(name))}
    by_hand = {name: file for name, file in files.items() if name not in generated}
    for candidates in (by_hand, files) if generated and chosen not in generated else (files,):
        resolver = PathResolver(name for name, file in candidates.items() if file.is_photo)
        found = read_files(candidates, resolver, log, chosen)
        if found.lists_photos:
            break
    for folder in generated.values() if candidates is by_hand and not chosen else ():
        log.add("Folders that a training tool wrote were passed over", folder.rpartition("/")[0])
    return candidates, resolver, found
