"""CSV for spreadsheets and data frames: a row for each part of each object."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from partwise.errors import OptionError
from partwise.outputs.native import on_plane, optional, pixel
from partwise.results import Classification, Detections, FoundObject

Source = str | int  # a photo's name, or a frame's number
Cell = str | float

_OBJECT_COLUMNS = (
    *("object", "class", "confidence", "box_x", "box_y", "box_width", "box_height"),
    *("pose_x", "pose_y", "angle_deg", "scale"),
)
_PART_COLUMNS = ("part", "x", "y", "part_confidence", "seen")
_PLANE_COLUMNS = ("pose_x_mm", "pose_y_mm", "plane_angle_deg", "x_mm", "y_mm")
_TURNED_COLUMNS = ("turned_width", "turned_height")
_LAST_COLUMNS = ("visible_share", "truncated")
_TRACK_COLUMNS = ("time_s", "track", "filled", "doubts", "individual")
_FORMULA_START = re.compile(r"""(?:^|[;\t\r\n])(?=[ "]*[-+=@])""")


def to_csv(
    results: Iterable[tuple[Source, Detections | str]],
    source_column: str = "photo",
    *,
    errors: bool = False,
    plane: bool = False,
    turned: bool = False,
    tracks: bool = False,
) -> Iterator[str]:
    """Yield a CSV file with a row for each part of each object, or one if it has no parts.

    With `errors`, there is a last column `error`, and a result may be the reason that it failed.
    With `plane`, there are columns of millimetres, for results that have a calibration's.
    With `turned`, there are columns for the sides of a turned box, which lies at the pose.
    With `tracks`, there are the columns `time_s`, `track`, `filled`, `doubts` and `individual`.
    """
    columns = (
        source_column,
        *_OBJECT_COLUMNS,
        *_TURNED_COLUMNS * turned,
        *_PART_COLUMNS,
        *_PLANE_COLUMNS * plane,
        *_LAST_COLUMNS,
        *_TRACK_COLUMNS * tracks,
    )
    yield csv_text([(*columns, "error") if errors else columns])
    for source, detections in results:
        if isinstance(detections, str):
            yield csv_text([(source, *[""] * (len(columns) - 1), detections)])
            continue
        rows: list[Sequence[Cell]] = []
        for found in detections.objects:
            pose, size = found.pose, found.turned_size
            sides: list[Cell] = [*map(pixel, size)] if size else ["", ""]
            start = (
                *(source, found.id, found.class_name, probability(found.confidence)),
                *map(pixel, (*found.box.xywh, pose.x, pose.y, pose.angle_deg)),
                round(float(pose.scale), 4),
                *(sides if turned else ()),
            )
            parts = _part_cells(found, plane)
            share = optional(found.visible_share, 3)
            end: list[Cell] = ["" if share is None else share, int(detections.truncated)]
            if tracks:
                time_s, doubts = round(detections.time_s or 0, 6), " ".join(found.doubts)
                end += time_s, found.track or "", int(found.filled), doubts, found.individual or ""
            rows += [(*start, *cells, *end) for cells in parts]
        yield csv_text((*row, "") if errors else row for row in rows)


def _part_cells(found: FoundObject, plane: bool) -> list[list[Cell]]:
    rows: list[list[Cell]] = [
        [p.name, pixel(p.x), pixel(p.y), probability(p.confidence), int(p.seen)]
        for p in found.parts
    ] or [[""] * len(_PART_COLUMNS)]
    if plane:
        for row, place in zip_longest(rows, (part.plane for part in found.parts)):
            row.extend(on_plane(found.plane).values() or [""] * 3)
            row.extend(on_plane(place).values() or [""] * 2)
    return rows


def check_holds_plane(format: str | None) -> None:
    """Refuse a calibration with a format that would drop its millimetres."""
    if format not in (None, "json", "csv"):
        raise OptionError(f"The format {format} has no place for millimetres. Use json or csv.")


def classifications_to_csv(
    results: Iterable[tuple[Source, Classification]], source_column: str = "photo"
) -> Iterator[str]:
    """Yield a CSV file with a row for each photo's likeliest class."""
    yield csv_text([(source_column, "class", "confidence")])
    for source, result in results:
        best = result.classes[0]
        yield csv_text([(source, best.class_name, probability(best.confidence))])


def probability(confidence: float) -> float:
    return round(float(confidence), 6)


def csv_text(rows: Iterable[Sequence[Cell]]) -> str:
    """Rows as CSV in which no text can be taken for a formula."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [_as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return text.getvalue()


def _as_text(cell: str) -> str:
    """Put an apostrophe wherever a formula could start.

    That includes after a semicolon or a tab, at which spreadsheets split in many countries.
    """
    return _FORMULA_START.sub(r"\g<0>'", cell)
