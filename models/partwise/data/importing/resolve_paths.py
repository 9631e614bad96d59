"""Finds the photo that a label file means, though its path may be from another machine."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from partwise.data.dataset import Split
from partwise.data.files import PHOTO_FOLDER, common_folder, is_photo_name, suffix_of, tidy_path
from partwise.data.images import IMAGE_SUFFIXES
from partwise.data.importing.splits import split_of_folders
from partwise.limits import MAX_NESTING

WHOLE_PATH = MAX_NESTING + 2


class PathMatch(NamedTuple):
    photos: list[str]  # more than one where several fit equally
    # Of two records that lead to one photo, the weaker means a namesake that is absent.
    strength: tuple[bool, int]  # whether the extension agrees, and how many steps of the path do


class PathResolver:
    """An index of the photos' paths, in which to look up the paths that label files give."""

    def __init__(self, photos: Iterable[str]) -> None:
        # Lower-case paths with no extension: whole, and each of their tails.
        self._by_path: dict[str, list[str]] = defaultdict(list)
        self._by_tail: dict[str, list[str]] = defaultdict(list)
        for photo in photos:
            key = _key(photo)
            self._by_path[key].append(photo)
            for tail in _tails(key):
                self._by_tail[tail].append(photo)

    def find(self, names: Iterable[str], label_file: str, split: Split | None) -> PathMatch | None:
        """The photos that fit the first of `names` that fits any."""
        paths = [tidy_path(name) for name in names]
        for same_suffix in (True, False):
            for path in paths:
                suffix = suffix_of(path) if same_suffix else ""
                photos, steps = self._candidates(_key(path), suffix, label_file)
                if photos:
                    return PathMatch(
                        _nearest(photos, path, label_file, split), (same_suffix, steps)
                    )
        return None

    def find_listed(self, text: str, list_file: str, split: Split | None) -> list[str]:
        """The photos of a list with a path on each line."""
        lines = filter(str.strip, text.splitlines())
        matches = filter(None, (self.find([line], list_file, split) for line in lines))
        return [photo for match in matches for photo in match.photos]

    def _candidates(self, key: str, suffix: str, label_file: str) -> tuple[list[str], int]:
        def fitting(photos: Iterable[str]) -> list[str]:
            return [p for p in photos if suffix not in IMAGE_SUFFIXES or suffix_of(p) == suffix]

        folder = label_file.casefold()
        while folder:
            folder = posixpath.dirname(folder)
            for start in (folder, posixpath.join(folder, "images")):
                whole = posixpath.normpath(posixpath.join(start, key))
                if photos := fitting(self._by_path.get(whole, ())):
                    return photos, WHOLE_PATH
        written_split = split_of_folders(key)
        for tail in _tails(key):
            photos = fitting(self._by_tail.get(tail, ()))
            if written_split:  # val/1.jpg is never train/1.jpg
                photos = [p for p in photos if split_of_folders(p) in (None, written_split)]
            if photos:
                return photos, tail.count("/") + 1
        return [], 0


def _key(path: str) -> str:
    return (posixpath.splitext(path)[0] if is_photo_name(path) else path).casefold()


def _tails(path: str) -> list[str]:
    """a/b/c, b/c, c."""
    steps = path.split("/")[-MAX_NESTING - 1 :]
    return ["/".join(steps[start:]) for start in range(len(steps))]


def _nearest(photos: list[str], path: str, label_file: str, split: Split | None) -> list[str]:
    if len(photos) == 1:
        return photos

    def nearness(photo: str) -> tuple[int, ...]:
        return (
            len(common_folder([photo, label_file])),
            split is not None and split_of_folders(photo) == split,
            any(map(PHOTO_FOLDER.fullmatch, photo.split("/")[:-1])),
            posixpath.basename(photo).startswith(posixpath.basename(path)),  # in letter case too
        )

    scores = {photo: nearness(photo) for photo in photos}
    best = max(scores.values())
    return [photo for photo in photos if scores[photo] == best]
