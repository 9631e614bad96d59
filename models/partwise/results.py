"""What a model answers. Coordinates are pixels of the upright image; lists are best first."""

from dataclasses import dataclass

from partwise.turned_box import TurnedBox


@dataclass(frozen=True, slots=True)
class Box:
    """An upright rectangle; `x`, `y` is its top left corner."""

    x: float
    y: float
    width: float
    height: float

    @property
    def xywh(self) -> tuple[float, float, float, float]:
        """The four numbers in COCO's order."""
        return self.x, self.y, self.width, self.height


@dataclass(frozen=True, slots=True)
class Pose:
    """Place, turn and size against the class's zero, by default its mean training view.

    Positive angles are clockwise.
    """

    x: float
    y: float
    angle_deg: float
    scale: float


@dataclass(frozen=True, slots=True)
class Pose3D:
    """From the object's frame to the camera's, as in OpenCV."""

    rotation: tuple[float, ...]  # 9 numbers, by rows
    translation_mm: tuple[float, ...]
    reprojection_px: float
    # The chance that the parts' mean error in 3-D is under a tenth of their span, and the error to
    # expect. None for a model that was trained without a calibration of its poses.
    confidence: float | None = None
    error_mm: float | None = None


@dataclass(frozen=True, slots=True)
class PlanePoint:
    """A place on a calibrated plane."""

    x_mm: float
    y_mm: float


@dataclass(frozen=True, slots=True)
class PlanePose:
    """A pose on a calibrated plane. Positive angles turn from its x axis towards its y axis."""

    x_mm: float
    y_mm: float
    angle_deg: float


@dataclass(frozen=True, slots=True)
class PlacedPart:
    """A named part of a found object. One that is not `seen` was placed by the others."""

    name: str
    x: float
    y: float
    confidence: float
    seen: bool
    plane: PlanePoint | None = None  # if the request gave a calibration


@dataclass(frozen=True, slots=True)
class FoundObject:
    """An object, with every part of its class in the class's order."""

    id: int
    class_name: str
    confidence: float
    box: Box
    pose: Pose
    parts: tuple[PlacedPart, ...] = ()
    pose_3d: Pose3D | None = None
    visible_share: float | None = None  # how much of it shows, in 0..1; None if that isn't known
    plane: PlanePose | None = None  # if the request gave a calibration
    track: int | None = None  # in a video, the same for one animal in every frame; from 1
    filled: bool = False  # it was not found in this frame, and lies between two places where it was
    doubts: tuple[str, ...] = ()  # why a person might check it: "swap", "jump" or "part"
    looks_like: str | None = None  # the labels' individual that it plainly resembles in this frame
    individual: str | None = None  # the one that its whole track resembles; see `with_names`
    turned_size: tuple[float, float] | None = None  # the width and height of its `turned_box`

    @property
    def turned_box(self) -> TurnedBox | None:
        """The box at the object's pose, if its class was labelled by turned boxes or polygons."""
        pose, size = self.pose, self.turned_size
        return TurnedBox(pose.x, pose.y, *size, pose.angle_deg) if size else None


@dataclass(frozen=True, slots=True)
class FoundPart:
    """A part hypothesis. `learned` marks a part that the model added itself."""

    id: int
    class_name: str
    name: str
    x: float
    y: float
    confidence: float
    object: int | None = None
    learned: bool = False


@dataclass(frozen=True, slots=True)
class FoundGroup:
    """Part hypotheses, by id, whose arrangement a group classifier accepted."""

    id: int
    class_name: str
    parts: tuple[int, ...]
    confidence: float
    object: int | None = None


@dataclass(frozen=True, slots=True)
class Detections:
    """The objects in one photo, and the evidence that they were built from."""

    width: int
    height: int
    objects: tuple[FoundObject, ...] = ()
    groups: tuple[FoundGroup, ...] = ()
    parts: tuple[FoundPart, ...] = ()
    truncated: bool = False  # more objects were found than a reply may list
    time_s: float | None = None  # of a video's frame


@dataclass(frozen=True, slots=True)
class Neighbour:
    """A training photo that resembles the one in question."""

    photo: str
    class_name: str
    distance: float


@dataclass(frozen=True, slots=True)
class ClassScore:
    """The probability that a photo shows one class."""

    class_name: str
    confidence: float


@dataclass(frozen=True, slots=True)
class Classification:
    """What a whole photo shows. Only the exemplar methods give `neighbours`."""

    width: int
    height: int
    classes: tuple[ClassScore, ...]
    neighbours: tuple[Neighbour, ...] = ()
