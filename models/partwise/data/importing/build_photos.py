"""Opens each photo, and gives it its labels in upright pixels."""

import hashlib
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace

import numpy as np

from partwise.data.dataset import Label, Photo
from partwise.data.files import common_folder
from partwise.data.images import Picture, open_picture
from partwise.data.importing.convert_coordinates import (
    Coordinates,
    convert_labels,
    looks_calibrated,
)
from partwise.data.importing.match_photos import MatchedPhoto, Mention
from partwise.data.importing.unify_names import ClassIndex
from partwise.data.importing.validate_labels import EmptyLabelError, check_object_count, clean_label
from partwise.data.importing.values import Faults
from partwise.data.warning_log import WarningLog, listed
from partwise.errors import LabelError

_MAX_BAD_PHOTOS = 10


def build_photos(
    matches: list[MatchedPhoto],
    class_index: ClassIndex,
    coordinates: Coordinates | None,
    log: WarningLog,
) -> tuple[Photo, ...]:
    """One error names all the photos that are damaged or that their labels don't fit."""
    root = common_folder(matched.path for matched in matches)
    builder = _PhotoBuilder(class_index, coordinates, log)
    has_test_split = any(matched.split == "test" for matched in matches)
    photos, trained_on = [], {}
    with Faults(_MAX_BAD_PHOTOS) as faults:
        for matched in matches:  # the test photos come last
            with faults.at():
                name, data = matched.path.removeprefix(root), matched.read()
                photos.append(builder.build(matched, name, open_picture(data, name=matched.path)))
                digest = hashlib.sha256(data).digest() if has_test_split else None
                if matched.split != "test" and photos[-1].labelled:
                    trained_on[digest] = name
                elif matched.split == "test" and digest in trained_on:
                    log.add(
                        "Test photos are copies of training photos, so they test nothing new",
                        f"{name} (of {trained_on[digest]})",
                    )
    builder.check_conflicts()
    builder.check_most_fit(photos)
    return tuple(photos)


@dataclass
class _PhotoBuilder:
    class_index: ClassIndex
    coordinates: Coordinates | None
    log: WarningLog
    empty: tuple[EmptyLabelError, int] | None = None  # the first such label, and the count
    # By label file, or "" for all that are one a photo: its photos with objects, and those of
    # them whose numbers seem not to be pixels.
    counts: Counter[str] = field(default_factory=Counter)
    calibrated: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    conflicts: dict[tuple[str, str], list[str]] = field(default_factory=lambda: defaultdict(list))

    def build(self, matched: MatchedPhoto, name: str, picture: Picture) -> Photo:
        picture.check()
        photo = Photo(name, picture.width, picture.height, matched.read, (), False, matched.split)
        mentions = [mention for mention in matched.mentions if mention.record.labelled]
        if not mentions:
            return photo
        first, *others = sorted(mentions, key=lambda mention: mention.source.is_table)
        found = self._labels(first, name, picture)
        for other in others:
            if not _same_labels(found, self._labels(other, name, picture)):
                if other.source.is_table and not first.source.is_table:
                    self.log.add(
                        "Tables differ from other label files, which were used", other.source.file
                    )
                else:
                    self.conflicts[first.source.file, other.source.file].append(name)
        self._count_units(first, name, picture)
        labels = tuple(filter(None, (self._clean(label, photo) for label in found)))
        return replace(photo, labels=labels, labelled=bool(labels) or not found)

    def check_conflicts(self) -> None:
        faults = [
            f"'{first}' lists photos twice, with different labels ({listed(names)})"
            if first == other
            else f"'{first}' and '{other}' label photos differently ({listed(names)})"
            for (first, other), names in self.conflicts.items()
        ]
        if faults:
            raise LabelError(f"{listed(faults)}. Keep one of the two.")

    def check_most_fit(self, photos: list[Photo]) -> None:
        """A stray label is left out, but where most are astray the files don't belong together."""
        for file, names in self.calibrated.items():
            if 2 * len(names) > self.counts[file]:
                raise LabelError(
                    f"{f'In {file!r}, the' if file else 'The'} labels lie in a tiny corner of "
                    f"their photos ({listed(names)}), so their numbers seem to be millimetres or "
                    "other scaled units. Save them in pixels, with no scale applied."
                )
            for name in names:
                self.log.add("Labels in a tiny corner may be in millimetres, not pixels", name)
        if self.empty and self.empty[1] > sum(len(photo.labels) for photo in photos):
            error, count = self.empty
            raise LabelError(
                f"{error} That holds for most labels ({count:,}): check that they are of these "
                "photos, and in their format's units."
            )

    def _labels(self, mention: Mention, name: str, picture: Picture) -> list[Label]:
        record = mention.record
        check_object_count(len(record.labels), name)
        return convert_labels(record, picture, name, self.class_index, self.coordinates, self.log)

    def _count_units(self, mention: Mention, name: str, picture: Picture) -> None:
        source = mention.source
        if mention.record.labels and not source.own_export:
            self.counts[file := "" if source.named_after_photo else source.file] += 1
            if looks_calibrated(mention.record, picture, source.may_be_calibrated):
                self.calibrated[file].append(name)

    def _clean(self, label: Label, photo: Photo) -> Label | None:
        try:
            return clean_label(label, photo.name, photo.width, photo.height, self.log)
        except EmptyLabelError as error:
            self.log.add(f"A label that {error.reason} was left out", photo.name)
            first, count = self.empty or (error, 0)
            self.empty = first, count + 1
            return None


def _same_labels(first: list[Label], second: list[Label]) -> bool:
    """Equal but for their order, and for what one format rounds and another doesn't."""
    ordered = [
        sorted(labels, key=lambda x: (x.class_name, x.box_xywh)) for labels in (first, second)
    ]
    return len(first) == len(second) and all(
        (a.class_name, a.ignored) == (b.class_name, b.ignored)
        and np.array_equal(a.visibility, b.visibility)
        and np.allclose(a.box_xywh, b.box_xywh, atol=1)
        and np.allclose(a.parts_xy[a.visibility > 0], b.parts_xy[b.visibility > 0], atol=1)
        for a, b in zip(*ordered, strict=True)
    )
