"""One folder of photos for each class. Each photo is one object that fills it."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from partwise.data.dataset import Dataset, Label, ObjectClass, Photo
from partwise.data.files import PHOTO_FOLDER, common_folder
from partwise.data.importing.splits import split_of_name
from partwise.data.importing.validate_labels import check_classes
from partwise.data.importing.values import name_of


def classes_of(photos: Collection[str]) -> dict[str, str]:
    """Each photo's class, or nothing unless two or more folders could name one."""
    root = common_folder(photo for photo in photos if "/" in photo)
    classes = {photo: name for photo in photos if (name := _class_of(photo.removeprefix(root)))}
    # train/Cup and test/cup are one class.
    spelling = {name.casefold(): name for name in reversed(classes.values())}
    return (
        {p: spelling[name.casefold()] for p, name in classes.items()} if len(spelling) > 1 else {}
    )


def label_by_folders(dataset: Dataset) -> Dataset:
    """Label each photo with its folder's name, unless the dataset has objects of its own."""
    names = classes_of([photo.name for photo in dataset.photos])
    if not names or any(photo.labels for photo in dataset.photos):
        return dataset
    classes = tuple(map(ObjectClass, dict.fromkeys(names.values())))
    check_classes(classes)

    def labelled(photo: Photo) -> Photo:
        box = 0.0, 0.0, float(photo.width), float(photo.height)
        label = Label(names[photo.name], box, np.zeros((0, 2)), np.zeros(0, np.int8))
        return replace(photo, labels=(label,), labelled=True)

    photos = tuple(labelled(photo) if photo.name in names else photo for photo in dataset.photos)
    return replace(dataset, classes=classes, photos=photos)


def _class_of(path: str) -> str | None:
    for folder in path.split("/")[:-1]:
        if folder.strip() and not (split_of_name(folder) or PHOTO_FOLDER.fullmatch(folder)):
            return name_of(folder)
    return None
