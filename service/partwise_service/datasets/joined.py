"""Files that are sent end to end, which is how a browser sends a folder without reading it.

With a form part for each, the server would hold the small ones in memory and the large ones open.
"""

import tempfile
import zipfile
from typing import Annotated

from fastapi import UploadFile
from pydantic import Field, NonNegativeInt, TypeAdapter

from partwise.limits import MAX_ARCHIVE_ENTRIES, MIB
from partwise_service.errors import BadRequestError
from partwise_service.problems import parsing

_Entry = tuple[Annotated[str, Field(max_length=4096, pattern=r"^[^\x00]+$")], NonNegativeInt]
_LISTING: TypeAdapter[list[_Entry]] = TypeAdapter(
    Annotated[list[_Entry], Field(max_length=MAX_ARCHIVE_ENTRIES, fail_fast=True)]
)
_MAX_LISTING_BYTES = 32 * MIB


def repack_as_zip(upload: UploadFile, listing: UploadFile) -> None:
    """`listing` is JSON: each file's path and size in bytes, in the order of `upload`."""
    with parsing("listing"):
        entries = _LISTING.validate_json(listing.file.read(_MAX_LISTING_BYTES))
    if sum(size for _, size in entries) != upload.size:
        raise BadRequestError(f"The listed sizes must add up to the file's {upload.size} bytes.")
    joined, upload.file = upload.file, tempfile.TemporaryFile()  # noqa: SIM115 (the form closes it)
    with joined, zipfile.ZipFile(upload.file, "w") as archive:
        for path, size in entries:
            with archive.open(path, "w", force_zip64=True) as member:
                for start in range(0, size, MIB):
                    member.write(joined.read(min(MIB, size - start)))
