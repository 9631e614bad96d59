"""Reads what parts' values mean where only all the label files together can tell."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from partwise.data.dataset import Visibility
from partwise.data.importing.records import UNNAMED, ImageRecord, LabelFile, RawLabel, numbered
from partwise.data.warning_log import WarningLog
from partwise.limits import MAX_PARTS

_MIN_CONFIDENCE = 0.5  # below it, Ultralytics itself doesn't draw a predicted keypoint

Found = tuple[str, ImageRecord, RawLabel]  # a label, after its file's name and its record


def interpret_parts(label_files: Sequence[LabelFile], log: WarningLog) -> None:
    """Give every label distinct part names and true visibilities, in place."""
    foreign = [parsed for parsed in label_files if not parsed.own_export]
    _read_flags([parsed for parsed in foreign if parsed.numeric_flags], log)
    _number_point_lists(foreign, log)
    for file, record, raw in list(_labels_with_parts(foreign)):
        if _clear_placeholders(raw):
            log.add("Parts at 0, 0 or -1, -1 were read as unlabelled", _place(file, record))
            if raw.box_xyxy is None and not raw.parts[:, 2].any():
                _remove(raw, record)


def _labels_with_parts(label_files: Sequence[LabelFile]) -> Iterator[Found]:
    for parsed in label_files:
        for record in parsed.records:
            for raw in record.labels:
                if raw.part_names:
                    yield parsed.file, record, raw


def _place(file: str, record: ImageRecord) -> str:
    return f"{file} ({record.names[0]})"


def _remove(raw: RawLabel, record: ImageRecord) -> None:
    record.labels = [other for other in record.labels if other is not raw]
    record.labelled &= bool(record.labels)  # with nothing left, it mustn't teach as background


def _read_flags(label_files: Sequence[LabelFile], log: WarningLog) -> None:
    """COCO's 0, 1 and 2 is also written as 0 and 1 for "visible", and as a model's confidence."""
    flags: dict[str, set[float]] = defaultdict(set)
    for file, _, raw in _labels_with_parts(label_files):
        # One value stands for all confidences, which would fill the memory.
        written = set(raw.parts[:, 2].tolist())
        flags[file] |= written if written <= {0, 1, 2} else {_MIN_CONFIDENCE}
    has_visible = any(Visibility.VISIBLE in found for found in flags.values())
    for file, _, raw in _labels_with_parts(label_files):
        if _MIN_CONFIDENCE in flags[file]:
            log.add(
                f"Visibilities are a model's confidences, so parts from {_MIN_CONFIDENCE} up were "
                "read as visible and the rest as unlabelled; check these predicted labels",
                file,
            )
        elif not has_visible and Visibility.HIDDEN in flags[file]:
            log.add("No part has the visibility 2, so 1 was read as visible, not as hidden", file)
        else:
            continue
        raw.parts[:, 2] = (raw.parts[:, 2] >= _MIN_CONFIDENCE) * Visibility.VISIBLE


def _number_point_lists(label_files: Sequence[LabelFile], log: WarningLog) -> None:
    """Points that all have one name are parts in their order, if most objects have as many."""
    lists: dict[tuple[str | None, str], list[Found]] = defaultdict(list)
    part_names: set[str] = set()  # those that stand beside others, and so name one part
    for file, record, raw in _labels_with_parts(label_files):
        if len(names := set(raw.part_names)) == 1:
            lists[raw.class_name, raw.part_names[0]].append((file, record, raw))
        else:
            part_names |= names
    for (_, name), found in lists.items():
        [(usual, votes)] = Counter(len(raw.parts) for *_, raw in found).most_common(1)
        agreed = 2 * votes > len(found) and (votes > 1 or name == UNNAMED)
        if not agreed or usual > MAX_PARTS or name in part_names:
            usual = 0 if name == UNNAMED else 1
        for file, record, raw in found:
            if len(raw.parts) != usual:
                _leave_out_points(raw, record, name, _place(file, record), log)
            elif usual > 1 or name == UNNAMED:
                raw.class_name, raw.part_names = raw.class_name or name or None, numbered(usual)
                if name != UNNAMED:
                    log.add("Points of one name were read as an object's parts, in order", name)


def _leave_out_points(
    raw: RawLabel, record: ImageRecord, name: str, place: str, log: WarningLog
) -> None:
    log.add(
        "Points that no name or usual count tells apart were left out; "
        "give each object the same parts, and a box or a group where there are several",
        f"'{name}' in {place}" if name else place,
    )
    if raw.box_xyxy is None:
        _remove(raw, record)
    raw.part_names, raw.parts = (), np.zeros((0, 3))


def _clear_placeholders(raw: RawLabel) -> bool:
    """Unlabel the parts at positions that tools write for "not placed yet"."""
    rows = raw.parts.tolist()
    filled_in = [i for i, (x, y, flag) in enumerate(rows) if x == y and flag and x in (0, -1)]
    if len(filled_in) == 1 and raw.box_xyxy and max(raw.box_xyxy[:2]) <= 1e-6:
        return False  # a part in the corner, of an object that reaches there
    if filled_in:
        raw.parts[filled_in] = 0
    return bool(filled_in)
