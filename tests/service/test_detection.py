import base64
import csv
import errno
import io

import numpy as np
import pytest
from PIL import Image
from pydantic import TypeAdapter

from partwise import outputs
from partwise.limits import MAX_IMAGE_BYTES
from partwise_service.detection.schemas import CocoResult, DetectReply, RoboflowReply

DETECT = "/v1/models/valves/detect"


@pytest.fixture
def detect(live, valve_photo):
    return lambda **query: live.client.post(DETECT, content=valve_photo.read(), params=query)


def test_the_reply_is_the_librarys_and_finds_the_valve(live, detect, valve_model, valve_photo):
    reply = detect().json()
    assert reply.pop("model") == {"name": "valves", "version": 1}
    assert reply == outputs.to_json(valve_model.detect(valve_photo.read()))
    found = [(part["x"], part["y"]) for part in reply["objects"][0]["parts"]]
    np.testing.assert_allclose(found, valve_photo.labels[0].parts_xy, atol=12)
    as_form = live.client.post(DETECT, files={"image": valve_photo.read()})
    assert as_form.content == detect().content


@pytest.mark.parametrize("backend", ["sqlite"], indirect=True)
def test_a_photo_past_the_memory_budget_waits_on_disk(
    client, valve_bundle, valve_photo, refused, monkeypatch
):
    def replies():
        bodies = {"content": tiff.getvalue()}, {"files": {"image": tiff.getvalue()}}
        return [client.post(DETECT, **body) for body in bodies]

    def full_disk(**_):
        raise OSError(errno.ENOSPC, "full")

    client.post("/v1/models/valves/versions", files={"file": valve_bundle})
    Image.open(io.BytesIO(valve_photo.read())).convert("RGBA").save(tiff := io.BytesIO(), "TIFF")
    assert tiff.tell() > 2**20
    service, (raw, form) = client.app.state.service, replies()
    assert raw.json()["objects"] and raw.content == form.content
    assert service.body_bytes == 0

    service.body_bytes = MAX_IMAGE_BYTES  # as if other requests held it all
    assert [reply.content for reply in replies()] == [raw.content] * 2
    monkeypatch.setattr("tempfile.TemporaryFile", full_disk)
    for reply in replies():
        refused(reply, 503, "overloaded", "temporary folder")


def test_options_reach_the_model_and_do_not_stick(detect, valve_model, valve_photo):
    usual = detect().json()
    assert detect(min_confidence=1).json()["objects"] == []
    sized = valve_model.detect(valve_photo.read(), min_confidence=0, object_size=(60, 70))
    for text in ("60,70", "60-70", "[60, 70]"):
        reply = detect(min_confidence=0, object_size=text).json()
        assert reply["objects"] == outputs.to_json(sized)["objects"] != usual["objects"]
    assert detect().json() == usual


@pytest.mark.parametrize(
    ("format", "schema"),
    [("json", DetectReply), ("coco", list[CocoResult]), ("roboflow", RoboflowReply)],
)
def test_replies_are_just_what_the_openapi_document_says(detect, format, schema):
    reply, adapter = detect(format=format).json(), TypeAdapter(schema)
    parsed = adapter.validate_python(reply)
    assert adapter.dump_python(parsed, mode="json", by_alias=True, exclude_unset=True) == reply


def test_other_formats(detect):
    for given, sent in (("7", 7), ("007", "007")):
        assert detect(format="coco", image_id=given).json()[0]["image_id"] == sent
    rows = list(csv.DictReader(io.StringIO(detect(format="csv", image_id="a.jpg").text)))
    assert (rows[0]["photo"], rows[0]["part"]) == ("a.jpg", "inlet")
    assert Image.open(io.BytesIO(detect(format="image").content)).size == (640, 480)


def test_heat_maps_peak_at_the_parts(live, valve_photo):
    reply = live.client.post("/v1/models/valves/heat-maps", content=valve_photo.read()).json()
    wheel = next(m for m in reply["maps"] if (m["class"], m["name"]) == ("valve", "wheel"))
    heat = np.array(Image.open(io.BytesIO(base64.b64decode(wheel["png"]))))
    assert heat.shape == (wheel["height"], wheel["width"])
    row, column = np.unravel_index(heat.argmax(), heat.shape)
    peak = (column + 0.5) * 640 / wheel["width"], (row + 0.5) * 480 / wheel["height"]
    np.testing.assert_allclose(peak, valve_photo.labels[0].parts_xy[4], atol=30)


def test_bad_requests_are_explained(live, detect, valve_photo, refused):
    post, photo = live.client.post, valve_photo.read()
    refused(post(DETECT, content=b"hello"), 422, "bad_image", "JPEG")
    refused(post(DETECT), 422, "bad_image", "empty")
    refused(post(DETECT, content=photo[: len(photo) // 2]), 422, "bad_image", "cut off")
    refused(post(DETECT, files={"file": photo}), 422, "bad_request", "'image'")
    refused(post(DETECT, files={"image": photo}, data={"version": 2}), 422, "bad_request", "query")
    refused(post(DETECT, headers={"content-type": "multipart/form-data"}), 400, "bad_request")
    refused(post("/v1/models/cups/detect", content=photo), 404, "not_found", "'cups'")
    refused(post("/v1/models/valves/classify", content=photo), 422, "bad_option", "categoriser")
    refused(live.client.get(DETECT), 405, "method_not_allowed", "takes POST, not GET")
    refused(live.client.post(f"{DETECT}/"), 404, "not_found", "/detect/")
    refused(detect(version=7), 404, "not_found", "version 7")
    refused(detect(min_confidence=50), 422, "bad_request", "min_confidence")
    refused(detect(min_confidense=0.5), 422, "bad_request", "min_confidense")
    refused(detect(format="xml"), 422, "bad_request", "roboflow")
    for size in ("big", "200,80", "nan,1"):
        refused(detect(object_size=size), 422, "bad_option", "object_size")
    refused(detect(camera_matrix="1,2,3"), 422, "bad_option", "9 numbers")
