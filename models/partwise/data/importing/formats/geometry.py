"""geometry.json: the camera matrix, and each class's parts in 3-D."""

from dataclasses import replace
from typing import Any

from partwise.data.dataset import Dataset
from partwise.data.importing.records import Geometry
from partwise.data.importing.validate_labels import check_geometry
from partwise.data.importing.values import name_of, numbers
from partwise.data.warning_log import WarningLog
from partwise.errors import LabelError

FILE_NAME = "geometry.json"


def recognises(document: Any) -> bool:
    return isinstance(document, dict) and bool(document.keys() & {"camera_matrix", "parts_xyz_mm"})


def read(document: dict[str, Any], file: str) -> Geometry:
    matrix = document.get("camera_matrix")
    if matrix is not None:
        if isinstance(matrix, list) and all(isinstance(row, list) for row in matrix):
            matrix = [value for row in matrix for value in row]
        matrix = tuple(numbers(matrix, 9, "'camera_matrix'"))
        if min(matrix[0], matrix[4]) <= 0 or matrix[6:] != (0, 0, 1):
            raise LabelError(
                "'camera_matrix' must be by rows, [fx, 0, cx, 0, fy, cy, 0, 0, 1], "
                "with fx and fy above 0."
            )
    shapes = {}
    for name, rows in (document.get("parts_xyz_mm") or {}).items():
        points = (numbers(row, 3, f"each part of '{name}'") for row in rows)
        shapes[name_of(name)] = tuple((x, y, z) for x, y, z in points)
    return Geometry(file, matrix, shapes)


def apply(found: list[Geometry], dataset: Dataset, log: WarningLog) -> Dataset:
    """The dataset with its camera, and its classes' parts in 3-D."""
    if not found:
        return dataset
    geometry = found[0]
    for other in found[1:]:
        if replace(other, file=geometry.file) != geometry:
            raise LabelError(f"'{geometry.file}' and '{other.file}' differ. Keep one of the two.")
    by_name = {cls.name: cls for cls in dataset.classes}
    for name, shape in geometry.parts_xyz_mm.items():
        if name not in by_name:
            log.add(f"{geometry.file} gives shapes for classes that the labels lack", name)
        elif len(shape) != len(by_name[name].parts):
            raise LabelError(
                f"'{geometry.file}' gives {len(shape)} points for '{name}', which has "
                f"{len(by_name[name].parts)} parts. Give one for each part, in the class's order."
            )
        else:
            by_name[name] = replace(by_name[name], parts_xyz_mm=shape)
            check_geometry(by_name[name])
    return replace(dataset, classes=tuple(by_name.values()), camera_matrix=geometry.camera_matrix)
