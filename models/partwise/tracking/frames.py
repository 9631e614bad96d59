"""Chooses the frames of a video that are worth labelling, and makes photos of them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
from scipy.spatial.distance import cdist

from partwise.arrays import Floats, Pixels
from partwise.data.dataset import Dataset, ObjectClass, Photo
from partwise.data.frames import encode_frame, frame_name
from partwise.errors import OptionError
from partwise.limits import MAX_PICKED_FRAMES
from partwise.model import Model
from partwise.proposals import as_label, hidden_at_times
from partwise.tracking.trajectories import TrackedFrame
from partwise.video import Video

_LOOKED_AT = 400  # frames of each video, evenly spaced
_SIDE = 128  # of the grey thumbnails that are compared
_NOISE = 6  # grey levels
_POWER = 0.25  # far below 1, so that a leg's small movements count beside a walk across the arena


def pick_frames(
    video: Video, count: int = 20, start: int = 0, stop: int | None = None
) -> list[int]:
    """The numbers of up to `count` frames that differ in what moves in them. It needs no model.

    Frames that look the same count once, so a still video gives fewer.
    """
    if not 1 <= count <= MAX_PICKED_FRAMES:
        raise OptionError(f"Ask for 1 to {MAX_PICKED_FRAMES} frames of a video, not {count}.")
    total = video.count_frames()
    if start >= (stop := total if stop is None else min(stop, total)):
        raise OptionError(f"'{video.path}' has {total:,} frames, and none in that range.")
    wanted = np.unique(np.linspace(start, stop - 1, max(_LOOKED_AT, 2 * count)).round().astype(int))
    thumbnails = np.array([_thumbnail(frame.pixels) for frame in video.read(wanted.tolist())])
    if not len(thumbnails):
        raise OptionError(f"'{video.path}' is cut off or damaged before frame {start:,}.")
    return sorted(wanted[_cover(_distances(thumbnails), count)].tolist())


def frames_as_photos(video: Video, numbers: Iterable[int]) -> Iterator[Photo]:
    """Unlabelled photos, each named after its video and frame: `trial_frame000120.jpg`."""
    for frame in video.read(sorted(numbers)):
        read = partial(bytes, encode_frame(frame.pixels))
        name = frame_name(video.path.name, frame.number)
        height, width = frame.pixels.shape[:2]
        yield Photo(name, width, height, read, labelled=False)


def propose_labels(
    model: Model,
    video: Video,
    frames: Iterable[TrackedFrame],
    numbers: Collection[int],
    classes: Sequence[ObjectClass],
) -> Dataset:
    """The frames that have these numbers, with their tracked objects as labels to be corrected."""
    chosen = [found for number, found in frames if number in numbers]
    to_label = partial(as_label, hidden=hidden_at_times(model))
    photos = (
        replace(photo, labels=tuple(map(to_label, found.objects)), labelled=bool(found.objects))
        for photo, found in zip(frames_as_photos(video, numbers), chosen, strict=True)
    )
    return Dataset(tuple(classes), tuple(photos))


def _thumbnail(pixels: Pixels) -> Floats:
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    small = cv2.resize(grey, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA).astype(np.float32)
    return small - np.median(small)  # a lamp's flicker is no change of pose


def _distances(thumbnails: Floats) -> Floats:
    """(N, N) differences in where things are, plus in their shapes wherever they are."""
    moving = thumbnails - np.median(thumbnails, axis=0)
    moving = np.sign(moving) * np.maximum(abs(moving) - _NOISE, 0)
    places = np.array([cv2.resize(m, (32, 32), interpolation=cv2.INTER_AREA) for m in moving])
    # A spectrum's magnitude doesn't change when an animal only moves, but does when it turns.
    shapes = np.array([abs(np.fft.rfft2(each))[::2, ::2] for each in moving])
    distances = np.zeros((len(moving),) * 2)
    for features in (places, shapes):
        rows = features.reshape(len(moving), -1)
        apart = cdist(rows, rows)
        distances += apart / (apart.mean() + 1e-9)
    return distances**_POWER


def _cover(distances: Floats, count: int) -> list[int]:
    """Greedy k-medoids: each pick most lessens the sum of all frames' distances to their nearest.

    A long, still stretch thus gets a few frames, and an odd single frame none.
    """
    chosen = [int(distances.sum(axis=1).argmin())]
    while len(chosen) < count and (nearest := distances[chosen].min(axis=0)).max() > 0:
        chosen.append(int(np.minimum(distances, nearest).sum(axis=1).argmin()))
    return chosen
