"""The replies of detection, for the OpenAPI document. Replies are not checked against them."""

from typing import Annotated

from pydantic import BaseModel, Field

from partwise.results import Box, PlanePoint, PlanePose, Pose, Pose3D
from partwise.turned_box import TurnedBox

Truncated = Annotated[bool, Field(description="More objects were found than a reply may list.")]
VisibleShare = Annotated[
    float | None, Field(description="How much of it shows, in 0..1; null if the model can't tell.")
]


class ModelRef(BaseModel):
    name: str = Field(examples=["mugs"])
    version: int = Field(examples=[1])


class ImageSize(BaseModel):
    """Of the upright image."""

    width: int = Field(examples=[640])
    height: int = Field(examples=[480])


class ObjectPart(BaseModel):
    """A named part of an object. One that is not `seen` was placed by the others."""

    name: str
    x: float
    y: float
    confidence: float
    seen: bool
    plane: PlanePoint | None = Field(None, description="Where the request names a `calibration`.")


class DetectedObject(BaseModel):
    id: int
    class_name: str = Field(alias="class", examples=["mug"])
    confidence: float = Field(examples=[0.98])
    visible_share: VisibleShare
    box: Box
    turned_box: TurnedBox | None = Field(
        None, description="Where the class was labelled by turned boxes or polygons."
    )
    pose: Pose
    parts: list[ObjectPart] = Field(description="Every part of the class, in the class's order.")
    pose_3d: Pose3D | None = Field(None, description="Where the dataset had a geometry.json.")
    plane: PlanePose | None = Field(None, description="Where the request names a `calibration`.")


class DetectedGroup(BaseModel):
    id: int
    class_name: str = Field(alias="class")
    parts: list[int] = Field(description="The `id`s of its part hypotheses.")
    confidence: float
    object: int | None = Field(description="The `id` of the object that it joined.")


class DetectedPart(BaseModel):
    id: int
    class_name: str = Field(alias="class")
    name: str
    x: float
    y: float
    confidence: float
    object: int | None = Field(description="The `id` of the object that it joined.")
    learned: bool = Field(description="The model added this part itself.")


class DetectReply(BaseModel):
    """`objects` is the answer; `groups` and `parts` are the evidence that it was built from."""

    model: ModelRef
    image: ImageSize
    objects: list[DetectedObject]
    truncated: Truncated
    groups: list[DetectedGroup]
    parts: list[DetectedPart]


class CocoResult(BaseModel):
    """With `format=coco`, the reply is a list of these."""

    image_id: int | str
    category_id: int
    bbox: list[float]
    score: float
    keypoints: list[float] = []
    segmentation: list[list[float]] = Field([], description="The corners of a turned box.")
    visible_share: VisibleShare = None
    truncated: Truncated = False


class RoboflowKeypoint(BaseModel):
    x: float
    y: float
    confidence: float
    class_name: str = Field(alias="class")
    class_id: int


class RoboflowPrediction(RoboflowKeypoint):
    """`x` and `y` are the centre of the box."""

    width: float
    height: float
    detection_id: str
    visible_share: VisibleShare
    keypoints: list[RoboflowKeypoint]


class RoboflowReply(BaseModel):
    """The reply with `format=roboflow`."""

    image: ImageSize
    truncated: Truncated
    predictions: list[RoboflowPrediction]


class ClassConfidence(BaseModel):
    class_name: str = Field(alias="class")
    confidence: float


class NearPhoto(BaseModel):
    photo: str
    class_name: str = Field(alias="class")
    distance: float


class ClassifyReply(BaseModel):
    model: ModelRef
    image: ImageSize
    classes: list[ClassConfidence] = Field(description="Best first.")
    neighbours: list[NearPhoto] = Field([], description="Only from the exemplar methods.")


class HeatMap(BaseModel):
    """It spans the whole photo, at its own resolution."""

    class_name: str = Field(serialization_alias="class")
    name: str = Field(description="A part's name, or the map's own.")
    width: int
    height: int
    png: str = Field(description="A grey PNG in base64: 0 is no evidence, 255 is certainty.")


class HeatMapsReply(BaseModel):
    model: ModelRef
    image: ImageSize
    maps: list[HeatMap]
