"""Matches the records of label files with the photos that are there, and gives each its split."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from partwise.data.dataset import Split
from partwise.data.files import Files, safe_path, stem_of
from partwise.data.importing.records import ImageRecord, LabelFile, ReadFiles
from partwise.data.importing.resolve_paths import PathMatch, PathResolver
from partwise.data.importing.splits import (
    SPLITS,
    split_of_folders,
    split_of_name,
    split_word_in,
    splits_by_name,
)
from partwise.data.warning_log import WarningLog, listed
from partwise.errors import LabelError


@dataclass(slots=True)
class Mention:
    """What one label file says of a photo."""

    source: LabelFile
    record: ImageRecord
    split: Split | None  # the one that its file's name or folder stands for
    match: PathMatch | None


@dataclass(slots=True)
class MatchedPhoto:
    """A photo, and all that is said of it."""

    path: str
    read: Callable[[], bytes]
    mentions: list[Mention] = field(default_factory=list)
    split: Split = "train"


def match_photos(
    files: Files, found: ReadFiles, resolver: PathResolver, log: WarningLog, *, listed_only: bool
) -> list[MatchedPhoto]:
    """Photos split by split, in their label files' order, then those that no label file lists."""
    photos = {name: file for name, file in files.items() if file.is_photo}
    named = [
        parsed.file
        for parsed in found.label_files
        if parsed.records and not parsed.named_after_photo
    ]
    by_name = splits_by_name([*named, *found.photo_lists])
    for name, split in by_name.items():
        if not split and split_word_in(name) == "test":
            log.add(
                "These names were not taken for a test split, as no other names a training split; "
                "to keep a file's photos out of training, name it 'test'",
                name,
            )
    mentions = list(_mentions(found.label_files, by_name, resolver, log))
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
    _assign_splits(matches, found, by_name, log)
    return sorted(matches.values(), key=lambda matched: SPLITS.index(matched.split))


def _mentions(
    label_files: list[LabelFile],
    by_name: dict[str, Split | None],
    resolver: PathResolver,
    log: WarningLog,
) -> Iterator[Mention]:
    for parsed in label_files:
        split = by_name.get(parsed.file) or split_of_folders(parsed.file)
        for record in parsed.records:
            match = resolver.find(record.names, parsed.file, record.split or split)
            if parsed.named_after_photo and len(record.names) > 2:
                written = resolver.find(record.names[-1:], parsed.file, split)
                if match and written and written.photos != match.photos:
                    log.add(
                        "Files that name another photo than their own were paired with their own",
                        parsed.file,
                    )
            yield Mention(parsed, record, split, match)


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
                    f"'{mention.source.file}' names the photo '{written}', which could be any of "
                    f"{listed(paths)}. Give its whole path there, or rename or remove the others."
                )
            if not strength[0]:
                log.add("Photos were found with another extension than labels give", paths[0])
            return MatchedPhoto(paths[0], photos[paths[0]].read)
    if mention.record.embedded:
        path = posixpath.join(
            posixpath.dirname(mention.source.file), safe_path(written).split("/")[-1]
        )
        return MatchedPhoto(path, mention.record.embedded)
    return None


def _assign_splits(
    matches: dict[str, MatchedPhoto],
    found: ReadFiles,
    by_name: dict[str, Split | None],
    log: WarningLog,
) -> None:
    """What a format declares comes first, then the names of label files, then those of folders."""
    in_lists: dict[str, dict[Split | None, str]] = defaultdict(dict)
    for file, photos in found.photo_lists.items():
        for photo in photos:
            in_lists[photo][by_name[file]] = file
    guessed: dict[str, None] = {}  # the files and folders whose names made photos test photos
    has_training = False
    for path, matched in matches.items():
        declared = {mention.record.split for mention in matched.mentions}
        declared.update(found.splits.get(path, ()))
        named = {mention.split: mention.source.file for mention in matched.mentions}
        named.update(in_lists.get(path, {}))
        named.pop(None, None)
        sources = named or {split_of_folders(path): path}
        splits = {split for split in (declared - {None} or sources) if split}
        if len(splits) > 1 and "test" in splits:
            log.add("Photos that are in a test split and in another count as test photos", path)
        matched.split = max(splits, key=SPLITS.index, default="train")
        has_training |= bool(splits - {"test"})
        if matched.split == "test" and "test" not in declared:
            source = sources["test"]
            guessed[source if by_name.get(source) else posixpath.dirname(source) + "/"] = None
    if any(matched.split != "test" for matched in matches.values()):
        for name in guessed:
            if not has_training or not (name.endswith("/") or split_of_name(stem_of(name))):
                log.add("Photos are a test split, and not trained on, because of the name", name)
