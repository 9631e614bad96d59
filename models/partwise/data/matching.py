"""Pairs the entries of label files with the photos that are there, and gives each its split."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from partwise.data.dataset import Split
from partwise.data.files import Files, safe_path
from partwise.data.finding import Match, PhotoFinder
from partwise.data.formats.recognition import LabelFiles
from partwise.data.formats.sheet import Entry, Sheet
from partwise.data.notes import Notes, listed
from partwise.data.splits import SPLITS, split_of_folders, splits_in_name, splits_of_label_files
from partwise.errors import LabelError


@dataclass(slots=True)
class Claim:
    """What one label file says of a photo."""

    file: str
    entry: Entry
    split: Split | None
    match: Match | None


@dataclass(slots=True)
class Pairing:
    """A photo, and all that is said of it."""

    path: str
    read: Callable[[], bytes]
    claims: list[Claim] = field(default_factory=list)
    split: Split = "train"


def pair_up(files: Files, found: LabelFiles, notes: Notes, *, listed_only: bool) -> list[Pairing]:
    """Photos split by split, in their label files' order, then those that no label file lists."""
    photos = {name: file for name, file in files.items() if file.is_photo}
    finder = PhotoFinder(photos)
    claims = list(_claims(found.sheets, finder))
    strongest: dict[str, tuple[bool, int]] = {}
    for claim in claims:
        if claim.match and len(claim.match.photos) == 1:
            [path], strength = claim.match
            strongest[path] = max(strength, strongest.get(path, strength))
    pairings: dict[str, Pairing] = {}
    absent: dict[str, None] = {}
    for claim in claims:
        if pairing := _pairing_for(claim, photos, strongest, notes):
            pairings.setdefault(pairing.path, pairing).claims.append(claim)
        else:
            absent[safe_path(claim.entry.names[0])] = None
    if absent and not pairings:
        raise LabelError(
            f"None of the photos that the labels name is there: {listed(absent)}. "
            f"Photos found: {listed(photos) or 'none'}. "
            "Give a folder or zip that holds both the photos and their labels."
        )
    for name in absent:
        notes.add(f"Photos that the labels name are absent ({len(absent):,})", name)
    if not listed_only:
        for name, file in photos.items():
            pairings.setdefault(name, Pairing(name, file.read))
    _assign_splits(pairings, _listed_splits(found, finder), notes)
    return sorted(pairings.values(), key=lambda pairing: SPLITS.index(pairing.split))


def _claims(sheets: list[Sheet], finder: PhotoFinder) -> Iterator[Claim]:
    by_name = splits_of_label_files([sheet.file for sheet in sheets if not sheet.named_after_photo])
    for sheet in sheets:
        for entry in sheet.entries:
            split = entry.split or by_name.get(sheet.file) or split_of_folders(sheet.file)
            yield Claim(sheet.file, entry, split, finder.find(entry.names, sheet.file, split))


def _pairing_for(
    claim: Claim, photos: Files, strongest: dict[str, tuple[bool, int]], notes: Notes
) -> Pairing | None:
    """The claim's photo, unless it is absent and all its namesakes are better claimed by others."""
    written = claim.entry.names[0]
    if claim.match:
        paths, strength = claim.match
        if any(strength >= strongest.get(path, strength) for path in paths):
            if len(paths) > 1:
                raise LabelError(
                    f"'{claim.file}' names the photo '{written}', which could be any of "
                    f"{listed(paths)}. Give its whole path there, or rename or remove the others."
                )
            if not strength[0]:
                notes.add("Photos were found with another extension than labels give", paths[0])
            return Pairing(paths[0], photos[paths[0]].read)
    if claim.entry.embedded:
        name = posixpath.basename(safe_path(written))
        return Pairing(posixpath.join(posixpath.dirname(claim.file), name), claim.entry.embedded)
    return None


def _listed_splits(found: LabelFiles, finder: PhotoFinder) -> dict[str, set[Split]]:
    """The splits that files such as VOC's and Darknet's test.txt put photos in."""
    splits: dict[str, set[Split]] = defaultdict(set)
    for file, names in found.photo_lists.items():
        split = splits_in_name(file)[-1]
        matches = [match for name in names if (match := finder.find([name], file, split))]
        for photo in (photo for match in matches for photo in match.photos):
            splits[photo].add(split or "train")
        if not matches:
            found.unknown.append(file)
    return splits


def _assign_splits(
    pairings: dict[str, Pairing], listed_splits: dict[str, set[Split]], notes: Notes
) -> None:
    for path, pairing in pairings.items():
        splits = {claim.split for claim in pairing.claims if claim.split}
        splits |= listed_splits.get(path, set())
        if len(splits) > 1 and "test" in splits:
            notes.add("Photos that are in a test split and in another count as test photos", path)
        pairing.split = max(splits, key=SPLITS.index, default=split_of_folders(path) or "train")
