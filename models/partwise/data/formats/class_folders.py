"""One folder of photos for each class. Each photo is one object that fills it."""

from partwise.data.files import PHOTO_FOLDER, common_folder
from partwise.data.formats.sheet import Entry, Mark, Sheet
from partwise.data.formats.values import name_of
from partwise.data.notes import Notes
from partwise.data.splits import split_of_word


def read(photos: list[str], notes: Notes) -> Sheet | None:
    """None unless the photos lie in two or more folders that could name classes."""
    root = common_folder(photo for photo in photos if "/" in photo)
    classes = {photo: name for photo in photos if (name := _class_of(photo.removeprefix(root)))}
    if len(set(classes.values())) < 2:
        return None
    for name in classes.values():
        notes.add("There is no label file, so each folder was taken as a class", name)
    return Sheet(
        "the folders",
        [
            Entry((photo,), [Mark(name, (0, 0, 1, 1))], units="fractions")
            for photo, name in classes.items()
        ],
    )


def _class_of(path: str) -> str | None:
    for folder in path.split("/")[:-1]:
        if folder.strip() and not (split_of_word(folder) or PHOTO_FOLDER.fullmatch(folder)):
            return name_of(folder)
    return None
