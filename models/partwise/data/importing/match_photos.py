"""Matches the records of label files with the photos that are there, and gives each its split."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from partwise.data.dataset import Split
from partwise.data.files import Files, safe_path
from partwise.data.importing.read_files import ReadFiles
from partwise.data.importing.records import ImageRecord, LabelFile
from partwise.data.importing.resolve_paths import PathMatch, PathResolver
from partwise.data.importing.splits import SPLITS, split_of_folders, splits_by_name, splits_in_name
from partwise.data.warning_log import WarningLog, listed
from partwise.errors import LabelError


@dataclass(slots=True)
class Mention:
    """What one label file says of a photo."""

    file: str
    record: ImageRecord
    split: Split | None
    match: PathMatch | None


@dataclass(slots=True)
class MatchedPhoto:
    """A photo, and all that is said of it."""

    path: str
    read: Callable[[], bytes]
    mentions: list[Mention] = field(default_factory=list)
    split: Split = "train"


def match_photos(
    files: Files, found: ReadFiles, log: WarningLog, *, listed_only: bool
) -> list[MatchedPhoto]:
    """Photos split by split, in their label files' order, then those that no label file lists."""
    photos = {name: file for name, file in files.items() if file.is_photo}
    resolver = PathResolver(photos)
    mentions = list(_mentions(found.label_files, resolver))
    strongest: dict[str, tuple[bool, int]] = {}
    for mention in mentions:
        if mention.match and len(mention.match.photos) == 1:
            [path], strength = mention.match
            strongest[path] = max(strength, strongest.get(path, strength))
    matches: dict[str, MatchedPhoto] = {}
    absent: dict[str, None] = {}
    for mention in mentions:
        if matched := _photo_for(mention, photos, strongest, log):
            matches.setdefault(matched.path, matched).mentions.append(mention)
        else:
            absent[safe_path(mention.record.names[0])] = None
    if absent and not matches:
        raise LabelError(
            f"None of the photos that the labels name is there: {listed(absent)}. "
            f"Photos found: {listed(photos) or 'none'}. "
            "Give a folder or zip that holds both the photos and their labels."
        )
    for name in absent:
        log.add(f"Photos that the labels name are absent ({len(absent):,})", name)
    if not listed_only:
        for name, file in photos.items():
            matches.setdefault(name, MatchedPhoto(name, file.read))
    _assign_splits(matches, _listed_splits(found, resolver), log)
    return sorted(matches.values(), key=lambda matched: SPLITS.index(matched.split))


def _mentions(label_files: list[LabelFile], resolver: PathResolver) -> Iterator[Mention]:
    by_name = splits_by_name([each.file for each in label_files if not each.named_after_photo])
    for parsed in label_files:
        for record in parsed.records:
            split = record.split or by_name.get(parsed.file) or split_of_folders(parsed.file)
            match = resolver.find(record.names, parsed.file, split)
            yield Mention(parsed.file, record, split, match)


def _photo_for(
    mention: Mention, photos: Files, strongest: dict[str, tuple[bool, int]], log: WarningLog
) -> MatchedPhoto | None:
    """The photo that is meant, or None if it is absent and other records fit its namesakes."""
    written = mention.record.names[0]
    if mention.match:
        paths, strength = mention.match
        if any(strength >= strongest.get(path, strength) for path in paths):
            if len(paths) > 1:
                raise LabelError(
                    f"'{mention.file}' names the photo '{written}', which could be any of "
                    f"{listed(paths)}. Give its whole path there, or rename or remove the others."
                )
            if not strength[0]:
                log.add("Photos were found with another extension than labels give", paths[0])
            return MatchedPhoto(paths[0], photos[paths[0]].read)
    if mention.record.embedded:
        path = posixpath.join(posixpath.dirname(mention.file), safe_path(written).split("/")[-1])
        return MatchedPhoto(path, mention.record.embedded)
    return None


def _listed_splits(found: ReadFiles, resolver: PathResolver) -> dict[str, set[Split]]:
    """The splits that files such as VOC's and Darknet's test.txt put photos in."""
    splits: dict[str, set[Split]] = defaultdict(set)
    for file, names in found.photo_lists.items():
        split = splits_in_name(file)[-1]
        hits = [match for name in names if (match := resolver.find([name], file, split))]
        for photo in (photo for match in hits for photo in match.photos):
            splits[photo].add(split or "train")
        if not hits:
            found.unknown.append(file)
    return splits


def _assign_splits(
    matches: dict[str, MatchedPhoto], listed_splits: dict[str, set[Split]], log: WarningLog
) -> None:
    for path, matched in matches.items():
        splits = {mention.split for mention in matched.mentions if mention.split}
        splits |= listed_splits.get(path, set())
        if len(splits) > 1 and "test" in splits:
            log.add("Photos that are in a test split and in another count as test photos", path)
        matched.split = max(splits, key=SPLITS.index, default=split_of_folders(path) or "train")
