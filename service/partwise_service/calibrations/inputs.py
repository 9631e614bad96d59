"""A calibration from the text of a form's fields, or of a command's flags."""

import re

from partwise.calibrating import calibrate_plane
from partwise.data.importing.values import decode_text, numbers_in
from partwise.errors import CalibrationError, LabelError
from partwise.geometry.boards import Board
from partwise.geometry.plane import PlaneCalibration
from partwise.limits import MIB
from partwise.model import Image

MAX_PAIRS_BYTES = MIB


def calibrate(
    image: Image | None,
    pairs: bytes | None,
    *,
    board: str | None,
    square_mm: float | None,
    marker_mm: float | None,
    dictionary: str | None,
    size: str | None,
) -> PlaneCalibration:
    pattern = None
    if board or square_mm is not None or marker_mm is not None or dictionary:
        if not board or square_mm is None:
            raise CalibrationError("A board needs its squares, such as 9x7, and their side in mm.")
        if dictionary and marker_mm is None:
            raise CalibrationError("A ChArUco board needs its markers' side in mm too.")
        markers = (dictionary or Board.dictionary).upper().removeprefix("DICT_")
        pattern = Board(*_two_numbers("board", board, "9x7"), square_mm, marker_mm, markers)
    return calibrate_plane(
        image,
        board=pattern,
        pairs=None if pairs is None else _read_pairs(pairs),
        size=_two_numbers("size", size, "1920x1080") if size else None,
    )


def _two_numbers(name: str, text: str, example: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"([0-9]{1,6}) *[xX×,] *([0-9]{1,6})", text.strip())):
        raise CalibrationError(f"The {name} is {text[:40]!r}; write it as {example}.")
    return int(found[1]), int(found[2])


def _read_pairs(content: bytes) -> list[list[float]]:
    """Four numbers a line. Lines of text above the first are a title or headings."""
    if len(content) > MAX_PAIRS_BYTES:
        raise CalibrationError("The file of pairs is over 1 MiB. Give a CSV file of a few points.")
    pairs: list[list[float]] = []
    for place, line in enumerate(decode_text(content).splitlines(), 1):
        if not (cells := line.strip(' \t,;"')) or not (pairs or re.match(r"[-+.,\d]", cells)):
            continue
        try:
            numbers = numbers_in(line)
        except LabelError:
            numbers = []
        if len(numbers) != 4:
            raise CalibrationError(
                f"Line {place} of the pairs is {line[:60]!r}. Give 4 numbers a line: x and y in "
                "pixels, then in millimetres."
            )
        pairs.append(numbers)
    return pairs
