"""Pairs the entries of label files with the photos that are there, and gives each its split."""

import posixpath
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from partwise.data.dataset import Split
from partwise.data.files import Files, safe_path
from partwise.data.finding import PhotoFinder
from partwise.data.formats.recognition import LabelFiles
from partwise.data.formats.sheet import Entry
from partwise.data.notes import Notes, listed
from partwise.data.splits import SPLITS, split_of_folders, splits_in_name, splits_of_label_files
from partwise.errors import LabelError


@dataclass(slots=True)
class Claim:
    """What one label file says of a photo."""

    file: str
    entry: Entry
    split: Split | None
    strength: tuple[bool, int]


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
    by_name = splits_of_label_files([s.file for s in found.sheets if not s.named_after_photo])
    pairings: dict[str, Pairing] = {}
    absent: dict[str, None] = {}
    read: Callable[[], bytes]
    for sheet in found.sheets:
        for entry in sheet.entries:
            split = entry.split or by_name.get(sheet.file) or split_of_folders(sheet.file)
            if match := finder.find(entry.names, sheet.file, split):
                path, read, strength = match.photo, photos[match.photo].read, match.strength
                if not strength[0]:
                    notes.add(
                        "Photos were found with another extension than their labels give", path
                    )
            elif entry.embedded:
                base = posixpath.basename(safe_path(entry.names[0]))
                path = posixpath.join(posixpath.dirname(sheet.file), base)
                read, strength = entry.embedded, (True, 0)
            else:
                absent[entry.names[0]] = None
                continue
            pairings.setdefault(path, Pairing(path, read)).claims.append(
                Claim(sheet.file, entry, split, strength)
            )
    if absent and not pairings:
        raise LabelError(
            f"None of the photos that the labels name is there: {listed(absent)}. "
            f"Photos found: {listed(photos) or 'none'}. Put the photos and labels together."
        )
    for pairing in pairings.values():
        strongest = max(claim.strength for claim in pairing.claims)
        absent |= {c.entry.names[0]: None for c in pairing.claims if c.strength < strongest}
        pairing.claims = [claim for claim in pairing.claims if claim.strength == strongest]
    for name in absent:
        notes.add(f"{len(absent):,} of the photos that the labels name are absent", safe_path(name))
    if not listed_only:
        for name, file in photos.items():
            pairings.setdefault(name, Pairing(name, file.read))
    _assign_splits(pairings, _listed_splits(found, finder), notes)
    return sorted(pairings.values(), key=lambda pairing: SPLITS.index(pairing.split))


def _listed_splits(found: LabelFiles, finder: PhotoFinder) -> dict[str, set[Split]]:
    """The splits that files such as VOC's and Darknet's test.txt put photos in."""
    splits: dict[str, set[Split]] = defaultdict(set)
    for file, names in found.photo_lists.items():
        split = splits_in_name(file)[-1]
        matches = [match for name in names if (match := finder.find([name], file, split))]
        for match in matches:
            splits[match.photo].add(split or "train")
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
