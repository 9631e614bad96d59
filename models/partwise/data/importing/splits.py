"""Which split a folder's or a label file's name stands for."""

import re

from partwise.data.dataset import Split
from partwise.data.files import stem_of

SPLITS: tuple[Split, ...] = ("train", "valid", "test")
_WORDS: dict[str, Split] = {
    "train": "train",
    "training": "train",
    "val": "valid",
    "valid": "valid",
    "validation": "valid",
    "test": "test",
    "testing": "test",
}


def split_of_word(word: str) -> Split | None:
    """The split that "Test" or "val2017" names. "test1" is more often a first try than a split."""
    return _WORDS.get(re.sub(r"\d{4}$", "", word.strip().lower()))


def split_of_folders(path: str) -> Split | None:
    """The split named by the nearest folder above a file that names one."""
    return next(filter(None, map(split_of_word, path.split("/")[-2::-1])), None)


def splits_in_name(path: str) -> list[Split | None]:
    """The split that each word of a file's name stands for."""
    return [split_of_word(word) for word in re.split(r"[\W_]+", stem_of(path))]


def splits_by_name(paths: list[str]) -> dict[str, Split | None]:
    """The split in each file's name.

    The last word always counts. An earlier one counts only where some file is for training:
    test_tubes.json alone holds test tubes.
    """
    words = {path: splits_in_name(path) for path in paths}
    start = 0 if any("train" in found for found in words.values()) else -1
    return {path: next(filter(None, found[start:][::-1]), None) for path, found in words.items()}
