from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import UploadFile
from pydantic import ConfigDict, Field, computed_field, model_validator

from partwise.data import Coordinates
from partwise.data.dataset import Split
from partwise.limits import MAX_CLASSES, MAX_OBJECTS_PER_PHOTO, MAX_PARTS
from partwise_service.schemas import Body, Name, Number, Reply

_FlipIdx = Annotated[
    list[int] | None,
    Field(
        description="For each part, the index of the part that it becomes in a mirror.",
        max_length=MAX_PARTS,
        exclude_if=lambda flips: flips is None,
    ),
]
_ShapeMm = Annotated[
    list[tuple[float, float, float]] | None,
    Field(description="Each part's place in 3-D.", exclude_if=lambda shape: shape is None),
]

_ClassesRevision = Annotated[
    Number | None,
    Field(description="The `classes_revision` whose names the labels use. Left out, the latest."),
]


class ClassSchema(Reply):
    name: str = Field(examples=["mug"])
    parts: list[str] = Field(description="In their fixed order.", examples=[["rim", "handle"]])
    parts_xyz_mm: _ShapeMm = None
    flip_idx: _FlipIdx = None


class ClassIds(Reply):
    """Opaque ids that a class and its parts keep when they are renamed or reordered."""

    id: str
    part_ids: list[str] = Field(description="In the order of the class's `parts`.")

    @model_validator(mode="before")
    @classmethod
    def _default_to_names(cls, stored: dict[str, Any]) -> dict[str, Any]:
        """Imported classes are stored with no ids until their first edit."""
        return stored if "id" in stored else cls.new(0, stored["name"], stored["parts"])

    @staticmethod
    def new(revision: int, name: str, parts: list[str]) -> dict[str, Any]:
        """The ids of a class and parts that first appear in `revision` of the classes."""
        return {"id": f"{revision}:{name}", "part_ids": [f"{revision}:{part}" for part in parts]}


class ClassEdit(Body):
    name: str = Field(examples=["mug"])
    parts: list[str] = Field([], max_length=MAX_PARTS, examples=[["rim", "handle"]])
    parts_xyz_mm: _ShapeMm = None
    flip_idx: _FlipIdx = None
    renamed_from: str | None = Field(None, description="Its old name, so that its labels follow.")
    renamed_parts: dict[str, str] = Field({}, description="Each renamed part's old name: new name.")


class ClassesEdit(Body):
    """The whole new list. Parts may be added and reordered freely, as labels hold their names."""

    classes: list[ClassEdit] = Field(max_length=MAX_CLASSES)
    revision: Number = Field(description="The `classes_revision` that the edit starts from.")
    drop_labels: bool = Field(
        False, description="Allow removing classes and parts that are labelled, with their labels."
    )


class BoxLabel(Body):
    """`x`, `y` is its top left corner."""

    model_config = ConfigDict(from_attributes=True)  # so a detection's box can become a label's

    x: float
    y: float
    width: float
    height: float


class TurnedBoxLabel(Body):
    """A rectangle about its centre. Positive angles are clockwise."""

    model_config = ConfigDict(from_attributes=True)

    centre_x: float
    centre_y: float
    width: float
    height: float
    angle_deg: float


class PartLabel(Body):
    name: str = Field(examples=["rim"])
    x: float
    y: float
    visibility: Literal["visible", "hidden"] = Field(
        "visible", description="A hidden part teaches where the part is, but not how it looks."
    )


class LabelSchema(Body):
    """One object in a photo."""

    class_name: str = Field(alias="class", examples=["mug"])
    box: BoxLabel | None = Field(None, description="Left out, it is derived from the rest.")
    parts: list[PartLabel] = Field(
        [], max_length=MAX_PARTS, description="In any order. One left out is unlabelled."
    )
    ignored: bool = Field(False, description="Neither an example nor clutter.")
    turned_box: TurnedBoxLabel | None = Field(
        None,
        description="Teaches an angle to a class that has no parts.",
        exclude_if=lambda box: box is None,
    )
    individual: str | None = Field(
        None,
        description="Which one of its class it is, such as `male`. Its tracks keep that name.",
        exclude_if=lambda name: name is None,
    )


Labels = Annotated[
    list[LabelSchema] | None,
    Field(
        max_length=MAX_OBJECTS_PER_PHOTO,
        description="An empty list marks a photo with no object. Null leaves it unlabelled.",
    ),
]


class Relabel(Body):
    labels: Labels
    revision: Number = Field(description="The photo's `revision` that the labels start from.")
    classes_revision: _ClassesRevision = None
    split: Split | None = Field(None, description="Left out, it stays as it is.")


class DatasetUpload(Body):
    name: Name
    file: UploadFile | None = Field(
        None, description="A zip of photos and any labels. Without one, the dataset starts empty."
    )
    listing: UploadFile | None = Field(
        None, description="If `file` is not a zip but files end to end: JSON `[[path, size], ...]`."
    )
    coordinates: Coordinates | None = Field(
        None, description="Which pixels the labels refer to, where EXIF turns a photo."
    )
    folders_as_classes: bool | None = Field(
        None,
        description="Whether photos with no label file are labelled by their folders' names. Left "
        "out, a zip of nothing but folders of photos is refused as `folders_unconfirmed`.",
    )


class PhotoUpload(Body):
    image: UploadFile
    labels: str = Field("null", description="A JSON list. Without it, the photo is unlabelled.")
    classes_revision: _ClassesRevision = None
    split: Split = "train"


class DatasetSchema(Reply):
    name: str = Field(examples=["mugs"])
    images: int
    labelled_images: int
    objects: int
    classes: list[ClassSchema]
    class_ids: list[ClassIds] = Field(
        validation_alias="classes", description="In the order of `classes`."
    )
    classes_revision: int = Field(description="Grows when the classes change.")
    camera_matrix: list[float] | None
    warnings: list[str] = Field(description="What the upload left out or guessed.")
    revision: int = Field(description="Grows with every change of its photos, labels or classes.")
    created_at: datetime
    updated_at: datetime


class PhotoSchema(Reply):
    id: int
    name: str
    sha256: str
    width: int
    height: int
    split: Split
    labels: Labels
    revision: int = Field(description="Grows when its labels change.")
    classes_revision: int = Field(description="The dataset's, whose names the labels use.")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def labelled(self) -> bool:
        return self.labels is not None


class SavedPhoto(PhotoSchema):
    warnings: list[str] = Field([], description="How the labels were tidied, if they were.")
