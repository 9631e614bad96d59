"""One folder of photos for each class. Each photo is one object that fills it."""

from partwise.data.files import PHOTO_FOLDER, common_folder
from partwise.data.importing.records import ImageRecord, LabelFile, RawLabel
from partwise.data.importing.splits import split_of_word
from partwise.data.importing.values import name_of
from partwise.data.warning_log import WarningLog


def read(photos: list[str], log: WarningLog) -> LabelFile | None:
    """None unless the photos lie in two or more folders that could name classes."""
    root = common_folder(photo for photo in photos if "/" in photo)
    classes = {photo: name for photo in photos if (name := _class_of(photo.removeprefix(root)))}
    if len(set(classes.values())) < 2:
        return None
    for name in classes.values():
        log.add("There is no label file, so each folder was taken as a class", name)
    return LabelFile(
        "the folders",
        [
            ImageRecord((photo,), [RawLabel(name, (0, 0, 1, 1))], units="fractions")
            for photo, name in classes.items()
        ],
    )


def _class_of(path: str) -> str | None:
    for folder in path.split("/")[:-1]:
        if folder.strip() and not (split_of_word(folder) or PHOTO_FOLDER.fullmatch(folder)):
            return name_of(folder)
    return None
