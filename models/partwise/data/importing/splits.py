"""Which split the name of a folder or of a label file stands for."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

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
# Words that tools put beside a split's, and that say nothing of what the photos show.
_FILLER = re.compile(
    r"(set|split|data|dataset|list|image|img|photo|label|annotation|instance|person|keypoint|coco)s?"
    r"|\d{4}"
)


@lru_cache(maxsize=1024)
def split_of_name(name: str) -> Split | None:
    """The split that a name stands for as a whole: "Test", "val2017" or "instances_test".

    "pressure_test" names none, and "test1" is more often a first try than a split.
    """
    words = [word for word in _words(name) if not _FILLER.fullmatch(word)]
    return _WORDS.get(words[0]) if len(words) == 1 else None


def split_of_folders(path: str) -> Split | None:
    """The split named by the nearest folder above a file that names one."""
    return next(filter(None, map(split_of_name, path.split("/")[-2::-1])), None)


def split_word_in(path: str) -> Split | None:
    """The last word of a file's name that could be a split's."""
    return next(filter(None, map(_WORDS.get, _words(stem_of(path))[::-1])), None)


def splits_by_name(paths: Iterable[str]) -> dict[str, Split | None]:
    """The split that each file's name stands for, given the others.

    mugs_test.json is a test split only beside a file for training or validation, or mugs.json.
    """
    hinted = {path: split_word_in(path) for path in paths}
    names = {tuple(_words(stem_of(path))) for path in hinted}
    has_training = not {"train", "valid"}.isdisjoint(hinted.values())

    def counts(name: str) -> bool:
        rest = tuple(word for word in _words(name) if word not in _WORDS)
        return has_training or bool(split_of_name(name)) or rest in names

    return {path: split if counts(stem_of(path)) else None for path, split in hinted.items()}


def declared_split(fields: Mapping[str, object]) -> Split | None:
    """The split that a photo's own fields or attributes give it."""
    values = (value for key, value in fields.items() if key.lower() in ("split", "subset"))
    return split_of_name(str(next(values, "")))


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=\d{4}(?!\d))", " ", name.lower())
    return re.findall(r"[^\W_]+", spaced)
