"""Says why files gave no labels, and whether the photos may be imported without any."""

import re

from partwise.data.files import Files, suffix_of
from partwise.data.importing.formats import class_folders
from partwise.data.importing.read_files import FORMAT_NAMES, LABEL_SUFFIXES
from partwise.data.warning_log import WarningLog, listed
from partwise.errors import ArchiveError, FoldersUnconfirmedError, LabelError
from partwise.limits import MAX_CLASSES

ARCHIVE_SUFFIXES = (".zip", ".7z", ".rar", ".tar", ".tgz", ".gz", ".bz2", ".xz", ".zst")
# Label files that aren't read, and what to give in their place.
_UNREAD_FORMATS = {
    r"collecteddata[^/]*\.h5": "save DeepLabCut's labels as CSV too, as its labelling tool does",
    r"\.(h5|hdf5|nwb|mat|pkl|pickle|npy|npz|tfrecords?|parquet|jsonl|ndjson|pts|nts)": (
        "export the labels as COCO, or in another format that is read"
    ),
    r"\.(xlsx?|ods)": "save the table as CSV",
    r"\.roi|roiset[^/]*\.zip": "save ImageJ's points as XY coordinates, or as a Results table",
}
_PROSE = re.compile(r"(?:.*/)?(?:(?:readme|licen[cs]e|copying)[^/]*|[^/]*\.(?:md|rst|pdf))", re.I)


def warn_of_unread(files: Files, unknown: list[str], log: WarningLog) -> None:
    for name in unknown:
        if _advice_on(name) and "collecteddata" in name.lower() and f"{name[:-3]}.csv" not in files:
            log.add(f"Labels were passed over; {_advice_on(name)}", name)
        else:
            log.add("Files that are neither photos nor labels were passed over", name)


def check_without_labels(
    files: Files,
    unknown: list[str],
    folders_wanted: bool | None,
    chosen: str | None,
    log: WarningLog,
) -> None:
    """Refuse unless it is clear that the photos are unlabelled, or labelled by their folders."""
    photos = [name for name, file in files.items() if file.is_photo]
    folders = () if chosen else tuple(dict.fromkeys(class_folders.classes_of(photos).values()))
    if not (folders and folders_wanted):
        _refuse_unread_labels(files, photos, unknown, chosen, log)
    photos_alone = all(file.is_photo or _PROSE.fullmatch(name) for name, file in files.items())
    if folders and folders_wanted is None and photos_alone:
        raise FoldersUnconfirmedError(
            f"There is no label file, and the photos lie in folders: {listed(folders)}. Set the "
            "option 'folders_as_classes' to true if each folder is a class, or to false to import "
            "the photos unlabelled.",
            folders[:MAX_CLASSES],
        )
    for folder in () if folders_wanted else folders:
        log.add("Folders are not classes unless you set the option 'folders_as_classes'", folder)


def _refuse_unread_labels(
    files: Files, photos: list[str], unknown: list[str], chosen: str | None, log: WarningLog
) -> None:
    if unread := [name for name in unknown if _advice_on(name)]:
        raise LabelError(
            f"Found no labels in a format that is read. Instead of {listed(unread)}, "
            f"{_advice_on(unread[0])}. To import the photos alone, leave those files out."
        )
    packed = [name for name in unknown if suffix_of(name) in ARCHIVE_SUFFIXES]
    if packed and not photos:
        raise ArchiveError(
            f"Found no photos, and archives inside a zip or folder are not opened: {listed(packed)}"
            ". Unpack them, and put the photos and their labels together."
        )
    if chosen or not photos or any(suffix_of(name) in LABEL_SUFFIXES for name in unknown):
        names = [chosen] if chosen else sorted(files, key=lambda name: files[name].is_photo)
        message = (
            f"Found no labelled photos. Files found: {listed(names) or 'none'}. "
            f"Give photos with labels in one of these formats: {FORMAT_NAMES}; or one folder of "
            "photos for each class, with the option 'folders_as_classes'; or photos alone."
        )
        if chosen:
            message += " If that file holds a project's settings, give the project's folder."
        raise LabelError(" ".join([message, *log.lines()]))


def _advice_on(name: str) -> str | None:
    fitting = (fix for end, fix in _UNREAD_FORMATS.items() if re.search(f"(?:{end})$", name, re.I))
    return next(fitting, None)
