import sqlalchemy as sa

from partwise_service.calibrations.tables import calibrations
from partwise_service.database import Row
from partwise_service.models.catalogue import no_such_calibration


def get_calibration(connection: sa.Connection, name: str) -> Row:
    if row := connection.execute(sa.select(calibrations).filter_by(name=name)).first():
        return row
    raise no_such_calibration(name)
