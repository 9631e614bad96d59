"""The form in which the console sends a dropped folder."""

import io
import json
import zipfile

import pytest


def upload(client, content, listing):
    files = {"file": content, "listing": json.dumps(listing).encode()}
    return client.post("/v1/datasets", data={"name": "joined"}, files=files)


def test_files_end_to_end_import_as_their_zip_does(client, quick_zip):
    with zipfile.ZipFile(io.BytesIO(quick_zip)) as archive:
        files = {f"é/{name}": archive.read(name) for name in archive.namelist()}
    files = {"é/.empty": b"", "é/.large": bytes(2_500_000), **files}
    listing = [[path, len(content)] for path, content in files.items()]
    upload(client, b"".join(files.values()), listing).raise_for_status()
    client.post("/v1/datasets", data={"name": "zipped"}, files={"file": quick_zip})
    joined, zipped = (
        [photo | {"id": 0} for photo in client.get(f"/v1/datasets/{name}/photos").json()["items"]]
        for name in ("joined", "zipped")
    )
    assert len(joined) == 8
    assert joined == zipped


@pytest.mark.parametrize(
    "listing", [[["a", 2]], [["a", 4]], [["a", 4], ["b", -1]], [["", 3]], [["\0", 3]], {"a": 3}]
)
def test_a_listing_that_does_not_fit_is_refused(client, refused, listing):
    refused(upload(client, b"abc", listing), 422, "bad_request", "list")
    assert client.get("/v1/datasets").json()["total"] == 0
