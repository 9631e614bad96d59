from datetime import datetime
from typing import Annotated

import sqlalchemy as sa
from fastapi import APIRouter, Form, UploadFile
from pydantic import Field

from partwise.geometry.plane import PlaneCalibration
from partwise.limits import MAX_IMAGE_BYTES
from partwise_service.access import Policy
from partwise_service.calibrations import store
from partwise_service.calibrations.inputs import MAX_PAIRS_BYTES, calibrate
from partwise_service.calibrations.tables import calibrations
from partwise_service.context import ServiceDep
from partwise_service.models.catalogue import no_such_calibration
from partwise_service.models.store import announce_change
from partwise_service.problems import documented
from partwise_service.schemas import EACH_FIELD_ONCE, Body, Name, Page, PagingQuery, Reply

router = APIRouter(prefix="/v1/calibrations", tags=["calibrations"], responses=documented(404))


class CalibrationForm(Body):
    """A photo of a board, or pairs of points, or both: the board for the lens, and the pairs for
    the frame."""

    image: UploadFile | None = Field(None, description="A photo from the camera.")
    board: str | None = Field(None, description="Its squares each way.", examples=["9x7"])
    square_mm: float | None = Field(None, description="The side of one square.")
    marker_mm: float | None = Field(None, description="For a ChArUco board: a marker's side.")
    dictionary: str | None = Field(None, description="Of its markers; by default `4X4_250`.")
    pairs: UploadFile | None = Field(
        None, description="A CSV file of 4 or more rows: x and y in pixels, then in millimetres."
    )
    size: str | None = Field(None, description="In place of a photo.", examples=["1920x1080"])


class NamedCalibration(Reply):
    name: str
    created_at: datetime
    plane: PlaneCalibration = Field(description="What `partwise calibrate` writes to a file.")


@router.put("/{name}", responses=documented(507), dependencies=EACH_FIELD_ONCE)
@Policy(lane="upload", max_bytes=MAX_IMAGE_BYTES)
def put_calibration(
    service: ServiceDep,
    name: Name,
    form: Annotated[CalibrationForm, Form(media_type="multipart/form-data")],
) -> NamedCalibration:
    """Calibrate a plane, and store that under a name, in place of any that has it."""
    plane = service.decoders.submit(
        lambda: calibrate(
            form.image.file.read() if form.image else None,
            form.pairs.file.read(MAX_PAIRS_BYTES + 1) if form.pairs else None,
            **form.model_dump(exclude={"image", "pairs"}),
        )
    ).result()
    with service.changing_models() as connection:
        connection.execute(calibrations.delete().where(calibrations.c.name == name))
        insert = calibrations.insert().values(name=name, plane=plane).returning(calibrations)
        stored = NamedCalibration.model_validate(connection.execute(insert).one())
        announce_change(connection)
    return stored


@router.get("")
def list_calibrations(service: ServiceDep, paging: PagingQuery) -> Page[NamedCalibration]:
    """By name."""
    query = sa.select(calibrations).order_by(calibrations.c.name)
    with service.database.read() as connection:
        return paging.fetch(connection, query, NamedCalibration.model_validate)


@router.get("/{name}")
def get_calibration(service: ServiceDep, name: Name) -> NamedCalibration:
    """One calibration, with its error."""
    with service.database.read() as connection:
        return NamedCalibration.model_validate(store.get_calibration(connection, name))


@router.delete("/{name}", status_code=204)
def delete_calibration(service: ServiceDep, name: Name) -> None:
    """Requests that name it are refused from then on."""
    with service.changing_models() as connection:
        if not connection.execute(calibrations.delete().filter_by(name=name)).rowcount:
            raise no_such_calibration(name)
        announce_change(connection)
