"""SLEAP's .slp, with its frames embedded or in a video beside it, as sleap-io reads it.

The paths that it names are only ever matched against the upload's own files.
"""

import posixpath
import shutil
import tempfile
import threading
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from partwise.arrays import Pixels
from partwise.data.dataset import ObjectClass, Visibility
from partwise.data.files import File, Files, safe_path, suffix_of
from partwise.data.frames import encode_frame, frame_name
from partwise.data.importing.records import ImageRecord, LabelFile, RawLabel
from partwise.data.importing.unify_names import DEFAULT_CLASS
from partwise.data.importing.validate_labels import check_part_count
from partwise.data.importing.values import individual_in, name_of, with_flip_idx, with_skeleton
from partwise.data.warning_log import WarningLog, listed
from partwise.errors import LabelError, PartwiseError
from partwise.video import VIDEO_SUFFIXES, Video

if TYPE_CHECKING:
    import sleap_io

Frames = dict[int, list[RawLabel]]  # the labels of one video, by frame


def read(file: File, files: Files, log: WarningLog) -> tuple[LabelFile, set[str]]:
    """The labels, and the names of the videos that their frames were taken from."""
    if not find_spec("sleap_io"):
        raise LabelError(
            "SLEAP's files need the extra partwise[sleap], which is sleap-io. Run "
            "`pip install '.[sleap]'` in partwise's folder."
        )
    from partwise.data.importing.formats.sleap_file import load_labels

    try:
        with _on_disk(file) as path:
            return _Project(path, file.name, files, log).read(load_labels(path))
    except PartwiseError:
        raise
    except Exception as error:  # zipfile, HDF5 and sleap-io share no narrower base
        raise LabelError(
            "it is cut off, is not SLEAP's, or is newer than the installed sleap-io. "
            "Save it again from SLEAP."
        ) from error


class _Project:
    def __init__(self, path: Path, name: str, files: Files, log: WarningLog) -> None:
        self._path, self._name, self._files, self._log = path, name, files, log
        self._store, self._used = _Store(), set[str]()

    def read(self, labels: "sleap_io.Labels") -> tuple[LabelFile, set[str]]:
        classes = [self._class(skeleton) for skeleton in labels.skeletons]
        if len({cls.name for cls in classes}) < len(classes):
            classes = [replace(cls, name=f"{cls.name}{n}") for n, cls in enumerate(classes, 1)]
        if labels.n_pred_instances:
            self._log.add("SLEAP's predictions were passed over", self._name)
        class_of = dict(zip(labels.skeletons, classes, strict=True))
        by_video: dict[sleap_io.Video, Frames] = defaultdict(lambda: defaultdict(list))
        for frame in labels.user_labeled_frames:
            for instance in frame.user_instances:
                if label := _label(instance, class_of[instance.skeleton]):
                    by_video[frame.video][frame.frame_idx].append(label)
        parsed, taken = LabelFile(self._name, classes=classes), set[str]()
        for video in filter(by_video.__contains__, labels.videos):
            parsed.records += self._records(video, by_video[video], len(labels.videos) == 1, taken)
        return parsed, self._used

    def _class(self, skeleton: "sleap_io.Skeleton") -> ObjectClass:
        check_part_count(len(skeleton))
        name = name_of(skeleton.name or DEFAULT_CLASS)
        name = DEFAULT_CLASS if name.startswith("Skeleton-") else name  # SLEAP's own default
        cls = ObjectClass(name, tuple(map(name_of, skeleton.node_names)))
        cls = with_flip_idx(cls, skeleton.get_flipped_node_inds(), self._name, self._log)
        return with_skeleton(cls, skeleton.edge_inds, 0)

    def _records(
        self, video: "sleap_io.Video", frames: Frames, is_sole: bool, taken: set[str]
    ) -> Iterator[ImageRecord]:
        from partwise.data.importing.formats.sleap_file import EmbeddedVideo, cropped

        numbers = sorted(frames)
        if isinstance(video.filename, list):  # photos, which SLEAP treats as one video
            for number in numbers:
                for label in frames[number]:  # the photos stay whole, even where SLEAP crops them
                    placed = label.parts[:, 2] > 0
                    label.parts[placed, :2] = video.to_source_coords(label.parts[placed, :2])
                yield ImageRecord((video.filename[number],), frames[number])
            return
        if video.backend_metadata.get("filename") == ".":
            embedded = EmbeddedVideo(self._path, video.backend_metadata["dataset"])
            source, pictures = embedded.source_name, embedded.read(numbers)
        else:
            file = self._find_video(video.filename, is_sole)
            source, pictures = file.name, self._decoded(file, numbers)
        while frame_name(source, 0) in taken:  # videos of one name, from different folders
            source = f"_{posixpath.basename(safe_path(source))}"
        taken.add(frame_name(source, 0))
        for number, pixels in pictures:
            stored = self._store.keep(encode_frame(cropped(pixels, video)))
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


def _label(instance: "sleap_io.Instance", cls: ObjectClass) -> RawLabel | None:
    """None if no part of it is placed."""
    parts_xy = instance.numpy()  # NaN where a part is switched off
    placed = np.isfinite(parts_xy).all(axis=1)
    if not placed.any():
        return None
    parts = np.column_stack([parts_xy, np.full(len(placed), Visibility.VISIBLE)])
    parts[~placed] = 0
    individual = individual_in({"name": instance.track and instance.track.name})
    return RawLabel(cls.name, None, cls.parts, parts, individual=individual)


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
