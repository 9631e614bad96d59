"""StereoMorph's shape files, one a photo. They look like XML, but aren't."""

import posixpath
import re

from partwise.data.importing.group_shapes import ImageShapes, Instance, Keypoint
from partwise.data.importing.records import ImageRecord, LabelFile
from partwise.data.importing.values import name_of, point_in, reading
from partwise.data.warning_log import WarningLog
from partwise.errors import LabelError

_START = re.compile(r"\s*<shapes type=list")
_LANDMARKS = re.compile(r"<landmarks\.pixel ([^>]*)>([^<]*)(</landmarks\.pixel>)?")


def recognises(text: str) -> bool:
    return bool(_START.match(text))


def read(text: str, file: str, log: WarningLog) -> LabelFile:
    found = _LANDMARKS.search(text)
    if "</shapes>" not in text or (found and not found[3]):
        raise LabelError("it is cut off. Save it again in StereoMorph.")
    if "<landmarks " in text or (found and "rownames=TRUE" not in found[1]):
        raise LabelError("it is no shape file of one photo. Give StereoMorph's 2-D shape files.")
    shapes, points = ImageShapes(file, log), []
    rows = [row.strip() for row in found[2].splitlines() if row.strip()] if found else []
    for row in rows[1:] if found and "colnames=TRUE" in found[1] else rows:
        name, _, position = row.partition("\t")
        with reading(f"the landmark '{name[:40]}'"):
            if xy := point_in(position):
                points.append(Keypoint(name_of(name), *xy))
    if "<curves." in text:
        shapes.skip("curve")
    shapes.skeletons = [Instance(None, points=points)] if points else []
    record = ImageRecord((posixpath.splitext(file)[0],), labelled=bool(points))
    return LabelFile(file, [shapes.fill(record)], named_after_photo=True)
