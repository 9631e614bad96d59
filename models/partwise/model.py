"""A trained model of any kind: detecting, saving and loading."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from partwise import bundle
from partwise.arrays import Pixels
from partwise.cores import one_at_a_time, sharing_cores
from partwise.data.dataset import ObjectClass, Photo
from partwise.data.images import Picture, open_picture
from partwise.errors import BundleError, OptionError
from partwise.evaluation.calibration import Calibration
from partwise.geometry.plane import PlaneCalibration
from partwise.geometry.pose import Camera
from partwise.individuals import Individuals
from partwise.limits import MAX_OBJECTS_PER_PHOTO
from partwise.options import TrainOptions
from partwise.recognisers.base import Checkpoint, Query, Recogniser
from partwise.recognisers.framework.regions import check_region
from partwise.recognisers.framework.tiles import HeatMaps
from partwise.recognisers.planes import on_plane
from partwise.recognisers.replies import build_reply
from partwise.recognisers.turned_boxes import with_turned_boxes
from partwise.report import QualityReport
from partwise.results import Classification, ClassScore, Detections, FoundObject
from partwise.saving import replacing

Image = str | Path | bytes | Pixels | Picture  # a path, a file's bytes, or (H, W, 3) RGB


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A trained model, from `train` or `load_model`. It is frozen, and threads may share it.

    Its methods take an `Image`: a path, a file's bytes, or an (H, W, 3) uint8 RGB array.
    """

    classes: tuple[ObjectClass, ...]
    options: TrainOptions
    recogniser: Recogniser
    calibration: Calibration
    report: QualityReport
    camera: Camera | None = None  # the dataset's
    # Without these, the scores of groups and of part hypotheses stand as their confidences.
    group_calibration: Calibration | None = None
    hypothesis_calibration: Calibration | None = None
    training_sha256: tuple[str, ...] | None = None  # of its photos; bundle format 1 has none
    most_per_photo: tuple[int, ...] = ()  # by class, the most objects in one of those photos
    individuals: tuple[Individuals, ...] = ()  # of the classes whose labels name some

    def __repr__(self) -> str:
        return f"<Model of kind {self.options.kind!r}: {[each.name for each in self.classes]}>"

    @property
    def threshold(self) -> float:
        """The confidence from which `detect` reports an object, unless told another."""
        return self.report.threshold

    @property
    def is_categoriser(self) -> bool:
        """Whether the model names whole photos, by `classify`, instead of finding objects."""
        return self.recogniser.is_categoriser

    @cached_property
    def turned_classes(self) -> tuple[str, ...]:
        """The names of the classes whose objects get a `turned_box`."""
        cornered = {name for name, shape in self.recogniser.shapes.items() if shape.labelled}
        return tuple(cls.name for cls in self.classes if cls.name in cornered and not cls.parts)

    @cached_property
    def expected_counts(self) -> dict[str, int]:
        """By class, how many objects the labels lead one to expect in a photo or frame."""
        # Bundle format 1 doesn't record it, but its report gives the mean.
        photos = max(self.report.training_photos, 1)
        means = {each.name: round(each.objects / photos) for each in self.report.held_out.classes}
        known = means | dict(zip((c.name for c in self.classes), self.most_per_photo, strict=False))
        return {
            cls.name: min(max(known.get(cls.name, 1), 1), MAX_OBJECTS_PER_PHOTO)
            for cls in self.classes
        }

    @cached_property
    def nbytes(self) -> int:
        """The size of the model's arrays, in bytes."""
        return bundle.array_bytes(self)

    @sharing_cores()
    def detect(
        self,
        image: Image,
        *,
        min_confidence: float | None = None,
        object_size: Sequence[float] | None = None,
        camera_matrix: Sequence[float] | None = None,
        distortion: Sequence[float] | None = None,
        region: Sequence[float] | None = None,
        calibration: PlaneCalibration | None = None,
        checkpoint: Checkpoint | None = None,
        expected: Sequence[FoundObject] = (),
    ) -> Detections:
        """Find objects, with the groups and parts that they were built from.

        `min_confidence=0` gives every candidate. `object_size` is the least and the greatest
        length of an object in pixels, where they differ from the training photos'.
        `camera_matrix` (9 numbers, by rows) replaces the dataset's for `pose_3d`, and `distortion`
        is that camera's, as OpenCV gives it. With a `region` (x, y, width, height), only objects
        whose box has its middle there are sought. A `calibration` gives each object and each of its
        parts a `plane`, in millimetres.
        `checkpoint` is called before each tile and crop: raise in it to stop, or block to pause.
        Any of the detection's threads may call it, but never two at once.
        Given `expected` objects, such as the frame before's, a parts model looks only at those.

        Raises `ImageError`, `LimitError` or `OptionError`.
        """
        least = self.threshold if min_confidence is None else min_confidence
        if not 0 <= least <= 1:
            raise OptionError(f"min_confidence is {least}; give a number from 0 to 1.")
        picture = open_picture(image)
        own_camera = self.camera.matrix_for(picture.width, picture.height) if self.camera else None
        if calibration:
            calibration.check_size(picture.width, picture.height)
        if distortion is not None and camera_matrix is None and not own_camera:
            raise OptionError("distortion describes a camera. Give its camera_matrix too.")
        if region is not None and self.is_categoriser:
            raise OptionError("A categoriser names whole photos, and takes no region.")
        query = Query(
            min_score=self.calibration.score(least),
            object_size=None if object_size is None else size_range(object_size),
            camera_matrix=own_camera if camera_matrix is None else _camera(camera_matrix),
            distortion=() if distortion is None else _distortion(distortion),
            region=None if region is None else check_region(region),
            checkpoint=one_at_a_time(checkpoint) if checkpoint else None,
            expected=expected,
        )
        found = build_reply(
            self.recogniser.detect(picture, query),
            self.calibration,
            least,
            group_calibration=self.group_calibration,
            hypothesis_calibration=self.hypothesis_calibration,
            region=query.region,
        )
        found = on_plane(found, calibration, self.recogniser) if calibration else found
        return with_turned_boxes(found, self.turned_classes) if self.turned_classes else found

    @sharing_cores()
    def classify(self, image: Image) -> Classification:
        """Name a whole photo, with a categoriser. The classes' confidences sum to 1."""
        if not self.is_categoriser:
            raise OptionError(
                "Only a model of kind 'categoriser' can classify; this one can detect."
            )
        raw = self.recogniser.detect(open_picture(image), Query())
        ranked = build_reply(raw, self.calibration).objects
        odds = np.array([max(each.confidence, 1e-12) for each in ranked])
        scores = map(ClassScore, (each.class_name for each in ranked), (odds / odds.sum()).tolist())
        return Classification(raw.width, raw.height, tuple(scores), raw.neighbours)

    @sharing_cores()
    def heat_maps(self, image: Image, *, checkpoint: Checkpoint | None = None) -> HeatMaps:
        """The dense evidence by class and part: (h, w) in 0..1, each spanning the whole photo."""
        return self.recogniser.heat_maps(open_picture(image), checkpoint)

    def seen_photos(self, hashes: Iterable[tuple[str, str]]) -> tuple[str, ...] | None:
        """The names of the training photos among `(photo.name, photo.sha256())` pairs.

        None if the model is from bundle format 1, which doesn't record them.
        """
        if self.training_sha256 is None:
            return None
        known = set(self.training_sha256)
        return tuple(name for name, sha256 in hashes if sha256 in known)

    def as_judged(self, photo: Photo) -> Photo:
        """The photo with the labels that this model's detections should be scored against."""
        return self.recogniser.as_judged(photo)

    def to_bytes(self) -> bytes:
        """The model's bundle: one safetensors file that needs nothing else."""
        return bundle.pack(self)

    def save(self, path: str | Path) -> None:
        """Write the bundle. A reader sees the old file or the new one, never half of it."""
        with replacing(Path(path)) as draft:
            draft.write_bytes(self.to_bytes())


def load_model(source: str | Path | bytes) -> Model:
    """Open a bundle of any format version, by path or from its bytes.

    It need not be trusted: nothing in it is run, and all of it is checked. Raises `BundleError`.
    """
    try:
        content = source if isinstance(source, bytes) else Path(source).read_bytes()
    except OSError as error:
        raise BundleError(f"The bundle '{source!s}' can't be read: {error.strerror}.") from error
    model = bundle.unpack(content, Model)
    try:
        # Proves that the pieces fit together, and compiles the graphs before the first real photo.
        model.detect(np.random.default_rng(0).integers(0, 256, (96, 96, 3), np.uint8))
    except Exception as error:  # ONNX Runtime's and OpenCV's errors share no narrower base
        raise bundle.damaged(error) from error
    return model


def size_range(sizes: Sequence[float]) -> tuple[float, float]:
    """Check an `object_size`."""
    if len(sizes) != 2 or not 0 < sizes[0] <= sizes[1] < math.inf:
        raise OptionError(
            f"object_size is {list(sizes)}; give the least and the greatest length of an object "
            "in pixels, such as 80 and 200."
        )
    return float(sizes[0]), float(sizes[1])


def _distortion(coefficients: Sequence[float]) -> tuple[float, ...]:
    numbers = np.asarray(coefficients, float).ravel()
    if len(numbers) not in (4, 5, 8, 12, 14) or not np.isfinite(numbers).all():
        raise OptionError("distortion needs OpenCV's 4, 5, 8, 12 or 14 numbers: k1, k2, p1, p2, …")
    return tuple(numbers.tolist())


def _camera(matrix: Sequence[float]) -> tuple[float, ...]:
    numbers = np.asarray(matrix, float).ravel()
    if len(numbers) != 9 or not np.isfinite(numbers).all() or min(numbers[0], numbers[4]) <= 0:
        raise OptionError("camera_matrix needs 9 numbers by rows: fx, 0, cx, 0, fy, cy, 0, 0, 1.")
    return tuple(numbers.tolist())
