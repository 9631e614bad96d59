"""What a model answers. Coordinates are pixels of the upright image; lists are best first."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Box:
    """An upright rectangle; `x`, `y` is its top left corner."""

    x: float
    y: float
    width: float
    height: float

    @property
    def xywh(self) -> tuple[float, float, float, float]:
        return self.x, self.y, self.width, self.height


@dataclass(frozen=True, slots=True)
class Pose:
    """Place, turn and size against the class's mean training view. Positive angles: clockwise."""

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


@dataclass(frozen=True, slots=True)
class PlacedPart:
    """A named part of a found object. One that is not `seen` was placed by the others."""

    name: str
    x: float
    y: float
    confidence: float
    seen: bool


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


@dataclass(frozen=True, slots=True)
class Neighbour:
    """A training photo that resembles the one in question."""

    photo: str
    class_name: str
    distance: float


@dataclass(frozen=True, slots=True)
class ClassScore:
    class_name: str
    confidence: float


@dataclass(frozen=True, slots=True)
class Classification:
    """What a whole photo shows. Only the exemplar methods give `neighbours`."""

    width: int
    height: int
    classes: tuple[ClassScore, ...]
    neighbours: tuple[Neighbour, ...] = ()
