"""Opens an untrusted .slp with sleap-io, which by itself follows links and sets no limits.

Importing this module needs the extra partwise[sleap].
"""

import posixpath
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import h5py
import numpy as np
import sleap_io
from sleap_io.io.utils import read_hdf5_dataset
from sleap_io.io.video_reading import HDF5Video
from sleap_io.transform.frame import crop_frame

from partwise.arrays import Pixels
from partwise.data.images import decode_image
from partwise.errors import LabelError, LimitError
from partwise.limits import (
    MAX_FRAME_PIXELS,
    MAX_IMAGE_BYTES,
    MAX_LABEL_FILE_BYTES,
    MAX_OBJECTS,
    MAX_PHOTOS,
    MAX_SKELETON_BYTES,
    MIB,
)

# sleap-io is shown only these, since it would unpack masks and the like, whatever their size.
_TABLES = (
    *("videos_json", "video_crops", "tracks_json"),
    *("frames", "instances", "points", "pred_points"),
)


def load_labels(path: Path) -> sleap_io.Labels:
    """The file's poses. None of its videos is opened, or even looked for."""
    with tempfile.TemporaryDirectory() as folder:
        poses = Path(folder, "poses.slp")
        with h5py.File(path, "r") as project, h5py.File(poses, "w", libver="v108") as copy:
            if project.visititems_links(lambda name, link: _leads_out(project, name, link) or None):
                raise LabelError("it points into other files. Save it again from SLEAP.")
            metadata = project["metadata"].attrs
            if np.asarray(metadata["json"]).nbytes > MAX_SKELETON_BYTES:
                raise LimitError(f"its skeletons pass {MAX_SKELETON_BYTES // MIB} MiB. Use fewer.")
            copy.create_group("metadata").attrs.update(metadata)
            for name in filter(project.__contains__, _TABLES):
                _check_size(project[name])
                project.copy(name, copy)
            n_points = len(copy["points"]) + len(copy["pred_points"])
            n_instances = len(copy["instances"])
        _check_spans(poses, "frames", "instance_id", n_instances)
        _check_spans(poses, "instances", "point_id", n_points)
        labels = sleap_io.load_slp(poses, open_videos=False, lazy=True)
    if labels.n_user_instances > MAX_OBJECTS:
        raise LimitError(f"the labels pass the limit of {MAX_OBJECTS:,} objects. Use fewer.")
    if labels.n_user_frames > MAX_PHOTOS:
        raise LimitError(f"it labels more than {MAX_PHOTOS:,} frames. Use fewer.")
    return labels


class EmbeddedVideo:
    """The frames that a labels package holds of one video. `load_labels` must have passed it."""

    def __init__(self, path: Path, dataset: str) -> None:
        with h5py.File(path, "r") as project:
            images = project[dataset]
            if images.nbytes > MAX_IMAGE_BYTES * len(images):
                raise LimitError(f"a frame of it is larger than {MAX_IMAGE_BYTES // MIB} MiB.")
            for name in filter(images.parent.__contains__, ("frame_numbers", "source_video/json")):
                _check_size(images.parent[name])
        self._video = HDF5Video(str(path), grayscale=False, dataset=dataset)
        source = self._video.source_filename
        is_named = isinstance(source, str) and source != "."
        self.source_name: str = source if is_named else posixpath.dirname(dataset)

    def read(self, numbers: list[int]) -> Iterator[tuple[int, Pixels]]:
        """Those of the frames that it holds, each with its number in the source."""
        with closing(self._video) as video:
            for number in filter(video.has_frame, numbers):
                if video.has_embedded_images:  # decoded here, within the limits on any image
                    pixels = decode_image(video.get_frame_raw_bytes(number).tobytes())
                    pixels = pixels[..., ::-1] if video.channel_order == "BGR" else pixels
                else:
                    pixels = video.get_frame(number)
                yield number, np.array(np.broadcast_to(pixels, (*pixels.shape[:2], 3)), np.uint8)


def cropped(pixels: Pixels, video: sleap_io.Video) -> Pixels:
    """What was labelled of a frame: a project can hold a crop of a video in the video's place."""
    if not video.is_cropped:
        return pixels
    left, top, right, bottom = video.crop_rect
    if (right - left) * (bottom - top) > MAX_FRAME_PIXELS:
        raise LimitError(f"a crop of its video passes {MAX_FRAME_PIXELS:,} pixels. Crop it closer.")
    return np.ascontiguousarray(crop_frame(pixels, video.crop_rect, video.crop_fill))


def _leads_out(project: h5py.File, name: str, link: object) -> bool:
    if not isinstance(link, h5py.HardLink):
        return True
    node = project[name]
    return isinstance(node, h5py.Dataset) and bool(node.external or node.is_virtual)


def _check_size(table: h5py.Dataset) -> None:
    if table.nbytes > MAX_LABEL_FILE_BYTES:
        raise LimitError(
            f"its table '{posixpath.basename(table.name)}' passes {MAX_LABEL_FILE_BYTES // MIB} "
            "MiB. Save it without predictions, or with fewer frames."
        )


def _check_spans(path: Path, table: str, column: str, n_rows: int) -> None:
    """Rows that all claim the same rows of another table would make a small file a huge one."""
    rows = read_hdf5_dataset(str(path), table)
    if abs(rows[f"{column}_end"].astype(float) - rows[f"{column}_start"]).sum() > n_rows:
        raise ValueError(f"The {table} claim more than the {n_rows} rows that there are.")
