"""SLEAP's .slp, with its frames embedded or in a video beside it.

The file is HDF5. The paths that it names are only ever matched against the upload's own files.
It is read with h5py, as sleap-io brings 300 MB of other packages.
"""

import json
import posixpath
import shutil
import tempfile
import threading
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from partwise.arrays import Pixels
from partwise.data.dataset import ObjectClass, Visibility
from partwise.data.files import File, Files, safe_path, suffix_of
from partwise.data.frames import encode_frame, frame_name
from partwise.data.images import decode_image
from partwise.data.importing.records import ImageRecord, LabelFile, RawLabel
from partwise.data.importing.unify_names import DEFAULT_CLASS
from partwise.data.importing.validate_labels import check_part_count
from partwise.data.importing.values import (
    individual_in,
    keypoints,
    name_of,
    with_flip_idx,
    with_skeleton,
)
from partwise.data.warning_log import WarningLog, listed
from partwise.errors import LabelError, LimitError, PartwiseError
from partwise.limits import MAX_IMAGE_BYTES, MAX_LABEL_FILE_BYTES, MAX_OBJECTS, MAX_PHOTOS, MIB
from partwise.video import VIDEO_SUFFIXES, Video

_BY_A_PERSON = 0  # the type of an instance that is no prediction
_BODY, _SYMMETRY = 1, 2  # the types of edge

Frames = dict[int, list[RawLabel]]  # the labels of one video, by frame


def read(file: File, files: Files, log: WarningLog) -> tuple[LabelFile, set[str]]:
    """The labels, and the names of the videos that their frames were taken from."""
    import h5py

    try:
        with _on_disk(file) as path, h5py.File(path, "r") as project:
            return _Project(project, file.name, files, log).read()
    except PartwiseError:
        raise
    except Exception as error:  # zipfile, HDF5 and the JSON inside it share no narrower base
        raise LabelError("it is cut off or is not SLEAP's. Save it again from SLEAP.") from error


class _Project:
    def __init__(self, project: Any, name: str, files: Files, log: WarningLog) -> None:
        self._project, self._name, self._files, self._log = project, name, files, log
        self._store, self._used = _Store(), set[str]()

    def read(self) -> tuple[LabelFile, set[str]]:
        attributes = self._node("metadata").attrs
        metadata = json.loads(attributes["json"])
        classes = [self._class(each, metadata["nodes"]) for each in metadata["skeletons"]]
        if len({cls.name for cls in classes}) < len(classes):
            classes = [replace(cls, name=f"{cls.name}{n}") for n, cls in enumerate(classes, 1)]
        videos = [json.loads(text) for text in self._table("videos_json")]
        # The first format counted from the first pixel's corner, and later ones from its middle.
        by_video = self._labels(classes, -0.5 if attributes["format_id"] < 1.1 else 0)
        if sum(map(len, by_video.values())) > MAX_PHOTOS:
            raise LimitError(f"it labels more than {MAX_PHOTOS:,} frames. Use fewer.")
        parsed, taken = LabelFile(self._name, classes=classes), set[str]()
        for index, frames in sorted(by_video.items()):
            parsed.records += self._records(videos[index], frames, len(videos) == 1, taken)
        return parsed, self._used

    def _class(self, skeleton: dict[str, Any], nodes: list[dict[str, Any]]) -> ObjectClass:
        graph = skeleton.get("nx_graph", skeleton)
        order = {node["id"]: index for index, node in enumerate(graph["nodes"])}
        check_part_count(len(order))
        name = name_of(graph["graph"].get("name") or DEFAULT_CLASS)
        name = DEFAULT_CLASS if name.startswith("Skeleton-") else name  # SLEAP's own default
        edges, types = defaultdict(list), list[int]()
        for link in graph["links"]:  # a type is spelled out once, and referred to after that
            if spelled := link["type"].get("py/reduce"):
                types.append(kind := spelled[1]["py/tuple"][0])
            else:
                kind = types[link["type"]["py/id"] - 1]
            edges[kind].append((order[link["source"]], order[link["target"]]))
        partner = dict(edges[_SYMMETRY]) | {b: a for a, b in edges[_SYMMETRY]}
        cls = ObjectClass(name, tuple(name_of(nodes[node]["name"]) for node in order))
        flips = [partner.get(part, part) for part in order.values()]
        return with_skeleton(with_flip_idx(cls, flips, self._name, self._log), edges[_BODY], 0)

    def _labels(self, classes: list[ObjectClass], shift: float) -> dict[int, Frames]:
        frames, instances, points = map(self._table, ("frames", "instances", "points"))
        by_person = instances["instance_type"] == _BY_A_PERSON
        if not by_person.all():
            self._log.add("SLEAP's predictions were passed over", self._name)
        if by_person.sum() > MAX_OBJECTS:
            raise LimitError(f"the labels pass the limit of {MAX_OBJECTS:,} objects. Use fewer.")
        places = {row["frame_id"]: (int(row["video"]), int(row["frame_idx"])) for row in frames}
        tracks = self._table("tracks_json") if "tracks_json" in self._project else ()
        names = {n: json.loads(text)[1] for n, text in enumerate(tracks)}
        by_video: dict[int, Frames] = defaultdict(lambda: defaultdict(list))
        for instance in instances[by_person]:
            cls = classes[instance["skeleton"]]
            own = points[instance["point_id_start"] : instance["point_id_end"]]
            parts = np.column_stack([own["x"] + shift, own["y"] + shift, own["visible"]])
            # SLEAP keeps a place for a part that is switched off, but nobody has put it there.
            placed = own["visible"] & np.isfinite(parts).all(axis=1)
            parts[:, 2], parts[~placed] = Visibility.VISIBLE, 0
            if placed.any():
                video, number = places[instance["frame_id"]]
                checked = keypoints(parts.ravel().tolist(), len(cls.parts))
                raw = RawLabel(cls.name, None, cls.parts, checked)
                raw.individual = individual_in({"name": names.get(int(instance["track"]))})
                by_video[video][number].append(raw)
        return by_video

    def _records(
        self, video: dict[str, Any], frames: Frames, is_sole: bool, taken: set[str]
    ) -> Iterator[ImageRecord]:
        backend, numbers = video["backend"], sorted(frames)
        written = backend.get("filenames") or backend.get("filename") or video["filename"]
        if isinstance(written, list):  # photos, which SLEAP treats as one video
            yield from (ImageRecord((written[number],), frames[number]) for number in numbers)
            return
        if written == ".":
            group = posixpath.dirname(backend["dataset"])
            source, pictures = self._source_of(group), self._embedded(group, numbers)
        else:
            file = self._find_video(written, is_sole)
            source, pictures = file.name, self._decoded(file, numbers)
        while frame_name(source, 0) in taken:  # videos of one name, from different folders
            source = f"_{posixpath.basename(safe_path(source))}"
        taken.add(frame_name(source, 0))
        for number, pixels in pictures:
            stored = self._store.keep(encode_frame(pixels))
            yield ImageRecord((frame_name(source, number),), frames.pop(number), embedded=stored)
        for number in frames:
            self._log.add("Labelled frames are not in their video", frame_name(source, number))

    def _find_video(self, written: str, is_sole: bool) -> File:
        """The upload's video whose path ends most like `written`."""
        steps = safe_path(written).casefold().split("/")[::-1]
        videos = [file for file in self._files.values() if suffix_of(file.name) in VIDEO_SUFFIXES]
        shared = [
            len(posixpath.commonprefix([steps, file.name.casefold().split("/")[::-1]]))
            for file in videos
        ]
        best = [file for file, count in zip(videos, shared, strict=True) if count == max(shared)]
        if len(best) != 1 or not (max(shared) or is_sole):
            raise LabelError(
                f"its video '{safe_path(written)}' is not there, or is there twice. Videos found: "
                f"{listed([file.name for file in videos]) or 'none'}. Put it beside the labels, or "
                "export a labels package (.pkg.slp), which holds the frames."
            )
        if not max(shared):
            self._log.add("A video was used under another name than its labels give", best[0].name)
        self._used.add(best[0].name)
        return best[0]

    def _decoded(self, file: File, numbers: list[int]) -> Iterator[tuple[int, Pixels]]:
        with _on_disk(file) as path:
            for frame in Video(lambda: path.open("rb"), file.name).read(numbers):
                yield frame.number, frame.pixels

    def _source_of(self, group: str) -> str:
        """The name of the video that embedded frames came from."""
        if "source_video" not in self._node(group):
            return group
        source = json.loads(self._node(f"{group}/source_video").attrs.get("json", "{}"))
        name = source.get("backend", {}).get("filename")
        return name if isinstance(name, str) and name != "." else group

    def _embedded(self, group: str, numbers: list[int]) -> Iterator[tuple[int, Pixels]]:
        images = self._node(f"{group}/video")
        rows = {int(n): row for row, n in enumerate(self._table(f"{group}/frame_numbers"))}
        if images.nbytes > MAX_IMAGE_BYTES * len(images):
            raise LimitError(f"a frame of it is larger than {MAX_IMAGE_BYTES // MIB} MiB.")
        for number in filter(rows.__contains__, numbers):
            stored = images[rows[number]]
            if stored.ndim == 3:
                yield number, np.array(np.broadcast_to(stored, (*stored.shape[:2], 3)), np.uint8)
                continue
            pixels = decode_image(stored.tobytes())
            swapped = images.attrs.get("channel_order", "BGR") == "BGR"
            yield number, np.ascontiguousarray(pixels[..., ::-1]) if swapped else pixels

    def _table(self, name: str) -> Any:
        if (node := self._node(name)).nbytes > MAX_LABEL_FILE_BYTES:
            raise LimitError(f"its {name} pass {MAX_LABEL_FILE_BYTES // MIB} MiB. Use fewer.")
        return node[:]

    def _node(self, path: str) -> Any:
        """A group or table that lies in this very file: HDF5 can also point into others."""
        import h5py

        node = self._project
        for step in filter(None, path.split("/")):
            is_link = isinstance(node.get(step, getlink=True), h5py.SoftLink | h5py.ExternalLink)
            node = None if is_link else node[step]
            if node is None or (
                isinstance(node, h5py.Dataset) and (node.external or node.is_virtual)
            ):
                raise LabelError("it points into other files. Save it again from SLEAP.")
        return node


class _Store:
    """Frames in a temporary file, so that a dataset stays small in memory."""

    def __init__(self) -> None:
        self._file, self._lock = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def keep(self, content: bytes) -> Callable[[], bytes]:
        start, size = self._file.seek(0, 2), self._file.write(content)

        def read() -> bytes:
            with self._lock:
                self._file.seek(start)
                return self._file.read(size)

        return read


@contextmanager
def _on_disk(file: File) -> Iterator[Path]:
    """A member of a zip is unpacked, since HDF5 and videos are read out of order."""
    if isinstance(file.place, Path):
        yield file.place
        return
    archive, info = file.place
    with tempfile.TemporaryDirectory() as folder:
        with archive.open(info) as member, Path(folder, "file").open("wb") as copy:
            shutil.copyfileobj(member, copy)
        yield Path(folder, "file")
