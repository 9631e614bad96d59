"""Writes tracks as DeepLabCut's and SLEAP's HDF5 files, a few frames at a time."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import h5py
import numpy as np

from partwise.data.dataset import ObjectClass
from partwise.outputs import deeplabcut
from partwise.tracking.summary import TrackCounts, column_names
from partwise.tracking.trajectories import TrackedFrame

T = TypeVar("T")

_FRAMES_AT_ONCE = 256
_PREDICTED = 1  # SLEAP's type of instance
_POINT = [("x", "f8"), ("y", "f8"), ("visible", "?"), ("complete", "?")]
_SLP_TABLES = {
    "frames": [
        *(("frame_id", "u8"), ("video", "u4"), ("frame_idx", "u8")),
        *(("instance_id_start", "u8"), ("instance_id_end", "u8")),
    ],
    "instances": [
        *(("instance_id", "i8"), ("instance_type", "u1"), ("frame_id", "u8"), ("skeleton", "u4")),
        *(("track", "i4"), ("from_predicted", "i8"), ("score", "f4")),
        *(("point_id_start", "u8"), ("point_id_end", "u8"), ("tracking_score", "f4")),
    ],
    "pred_points": [*_POINT, ("score", "f8")],
    "points": _POINT,  # those that a person placed
}
_FIRST_EDGE = {"py/reduce": [{"py/type": "sleap.skeleton.EdgeType"}, {"py/tuple": [1]}]}


def write_deeplabcut_h5(
    path: str | Path,
    frames: Iterable[TrackedFrame],
    classes: Sequence[ObjectClass],
    tracks: Sequence[TrackCounts],
) -> None:
    """The table of `to_deeplabcut`, as `pandas.read_hdf` reads it. `tracks` are a `Summary`'s."""
    levels = deeplabcut.header(classes, column_names(tracks))
    with h5py.File(path, "w") as file:
        table = file.create_group("df_with_missing")
        _set(table, pandas_type="frame", pandas_version="0.15.2", encoding="UTF-8", ndim=2)
        _set(table, nblocks=1, axis1_variety="regular")
        for axis in ("axis0", "block0_items"):
            _set(table, **{f"{axis}_variety": "multi"})
            table.attrs[f"{axis}_nlevels"] = len(levels)
            for level, (title, names) in enumerate(levels.items()):
                distinct = {name: code for code, name in enumerate(dict.fromkeys(names))}
                table[f"{axis}_label{level}"] = [distinct[name] for name in names]
                table[f"{axis}_level{level}"] = np.array([name.encode() for name in distinct])
                _set(table[f"{axis}_level{level}"], kind="string", name=title)
        index = _growing(table, "axis1", np.int64)
        values = _growing(table, "block0_values", np.float64, len(levels["coords"]))
        _set(index, kind="integer")
        _set(values, transposed=1)
        for batch in _batches(deeplabcut.rows(frames, classes, column_names(tracks))):
            _append(index, [number for number, _ in batch])
            _append(values, [row for _, row in batch])


def write_slp(
    path: str | Path,
    frames: Iterable[TrackedFrame],
    classes: Sequence[ObjectClass],
    tracks: Sequence[TrackCounts],
    video_name: str,
    video_shape: tuple[int, int, int],
) -> None:
    """SLEAP's predictions, for a video of (frames, height, width). `tracks` are a `Summary`'s."""
    named = [each for each in tracks if each.track]
    skeleton_of = {cls.name: index for index, cls in enumerate(classes)}
    track_of = {each.track: index for index, each in enumerate(named)}
    backend = {"filename": video_name, "shape": (*video_shape, 3), "grayscale": False, "bgr": True}
    lists: dict[str, list[Any]] = {
        "videos": [{"backend": backend | {"dataset": "", "input_format": ""}}],
        "tracks": [[0, each.name] for each in named],
        "suggestions": [],
    }
    with h5py.File(
        path, "w", libver=("v108", "v108")
    ) as file:  # which allows attributes over 64 KiB
        _set(file.create_group("metadata"), format_id=1.2, json=json.dumps(_slp_metadata(classes)))
        for name, items in lists.items():
            file[f"{name}_json"] = np.array([json.dumps(item) for item in items], np.bytes_)
        *tables, _ = (_growing(file, *table) for table in _SLP_TABLES.items())
        for batch in _batches(frames):
            rows: tuple[list[Any], ...] = [], [], []
            frame, instance, point = map(len, tables)
            for number, detections in batch:
                rows[0].append((frame, 0, number, instance, instance + len(detections.objects)))
                for found in detections.objects:
                    points = deeplabcut.points_of(found)
                    kind = _PREDICTED, frame, skeleton_of[found.class_name], track_of[found.track]
                    span = point, point + len(points)
                    rows[1].append((instance, *kind, -1, found.confidence, *span, np.nan))
                    rows[2].extend((x, y, True, False, score) for x, y, score in points)
                    instance, point = instance + 1, span[1]
                frame += 1
            for table, own in zip(tables, rows, strict=True):
                _append(table, own)


def _slp_metadata(classes: Sequence[ObjectClass]) -> dict[str, Any]:
    """A graph for each class, over one list of all their parts."""
    nodes: list[dict[str, Any]] = []
    skeletons = []
    for cls in classes:
        first = len(nodes)
        nodes += [{"name": part, "weight": 1.0} for part in cls.parts or ("centre",)]
        links = [
            {"edge_insert_idx": n, "key": 0, "source": first + a, "target": first + b}
            | {"type": {"py/id": 1} if n else _FIRST_EDGE}
            for n, (a, b) in enumerate(cls.skeleton)
        ]
        skeletons.append(
            {
                "directed": True,
                "multigraph": True,
                "graph": {"name": cls.name, "num_edges_inserted": len(links)},
                "nodes": [{"id": node} for node in range(first, len(nodes))],
                "links": links,
            }
        )
    empty: dict[str, Any] = {"videos": [], "tracks": [], "suggestions": []}
    empty |= {"negative_anchors": {}, "provenance": {}}
    return {"version": "2.0.0", "skeletons": skeletons, "nodes": nodes, **empty}


def _set(node: Any, **attributes: str | float) -> None:
    for name, value in attributes.items():
        if isinstance(value, str):  # of a fixed length, which alone pandas reads as text
            text = value.encode()
            node.attrs.create(name, text, dtype=h5py.string_dtype(length=len(text)))
        else:
            node.attrs[name] = value


def _growing(group: Any, name: str, dtype: Any, *columns: int) -> Any:
    return group.create_dataset(name, (0, *columns), dtype, maxshape=(None, *columns))


def _append(table: Any, rows: list[Any]) -> None:
    if rows:
        table.resize(len(table) + len(rows), axis=0)
        table[-len(rows) :] = np.array(rows, table.dtype)


def _batches(items: Iterable[T]) -> Iterator[list[T]]:
    rest = iter(items)
    while batch := list(islice(rest, _FRAMES_AT_ONCE)):
        yield batch
