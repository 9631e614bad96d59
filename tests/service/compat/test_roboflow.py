import base64

import numpy as np
import pytest

import partwise
from partwise.data.demo import Plant, demo_scene
from partwise.data.images import decode_image

CLIENT_CODE = """
    import asyncio
    import cv2, requests, supervision as sv
    from inference_sdk import InferenceConfiguration, InferenceHTTPClient
    from inference_sdk.http.errors import HTTPCallErrorError

    def infer(mode, image=given["both"], model_id="demo/1", key=given["key"], **settings):
        client = InferenceHTTPClient(api_url=given["url"] + "/roboflow", api_key=key)
        client.configure(InferenceConfiguration(**settings))
        try:
            return getattr(client, f"select_api_{mode}")().infer(image, model_id=model_id)
        except HTTPCallErrorError as error:
            return [error.status_code, error.api_message]

    def read(result):
        boxes, parts = sv.Detections.from_inference(result), sv.KeyPoints.from_inference(result)
        names = [str(name) for name in boxes.data.get("class_name", [])]
        return {"names": names, "xyxy": boxes.xyxy.tolist(), "xy": parts.xy.tolist()}

    unchanged = InferenceHTTPClient(api_url=given["url"] + "/roboflow", api_key=given["key"])
    direct = requests.post(
        given["url"] + "/v1/models/demo/detect?format=roboflow",
        data=open(given["both"], "rb"),
        headers={"Authorization": "Bearer " + given["key"]},
    )
    answer = {
        "unchanged": read(unchanged.infer(given["both"], model_id="demo/1")),
        "async": read(asyncio.run(unchanged.infer_async(given["both"], model_id="demo"))),
        "direct": read(direct.json()),
        "loaded": [model.model_id for model in unchanged.list_loaded_models().models],
        "server": unchanged.get_server_info().name,
        "filtered": read(infer("v1", class_filter=["pliers"])),
        "drawn v1": infer("v1", visualize_predictions=True)["visualization"],
        "drawn v0": infer("v0", format="image")["visualization"],
    }
    for mode in ("v0", "v1"):
        batch = [given["empty"], given["both"], given["empty"]]
        answer[mode] = {
            "file": read(infer(mode)),
            "array": read(infer(mode, cv2.imread(given["both"]), "demo/latest")),
            "header": read(infer(mode, api_key_transport="header")),
            "batch": [read(result) for result in infer(mode, batch, max_batch_size=2)],
            "one": read(infer(mode, max_detections=1)),
            "zeroed": read(infer(mode, keypoint_confidence_threshold=1.0)),
            "low": read(infer(mode, confidence_threshold=0.0)),
            "kinds": infer(mode, given["valve"], "kinds/1"),
            "wrong key": infer(mode, key="wrong"),
            "wrong model": infer(mode, model_id="demo/7"),
        }
"""


@pytest.fixture(scope="module")
def both():
    plants = [Plant("valve", 170, 240, 30), Plant("pliers", 470, 240, -60)]
    return demo_scene(1, objects=plants, clutter=0).read()


@pytest.fixture(scope="module")
def answers(with_clients, keyed_service, tmp_path_factory, both, valve_photo):
    folder, empty = tmp_path_factory.mktemp("photos"), demo_scene(1, objects=0, clutter=0).read()
    paths = {}
    for name, content in {"both": both, "empty": empty, "valve": valve_photo.read()}.items():
        (folder / f"{name}.jpg").write_bytes(content)
        paths[name] = str(folder / f"{name}.jpg")
    url = str(keyed_service.base_url).rstrip("/")
    return with_clients(CLIENT_CODE, url=url, key=keyed_service.key, **paths)


def assert_same(read, objects):
    """What supervision read is what the library found. The client may encode the photo again."""
    assert sorted(read["names"]) == sorted(found.class_name for found in objects)
    for found in objects:
        row, (x, y, width, height) = read["names"].index(found.class_name), found.box.xywh
        np.testing.assert_allclose(read["xyxy"][row], (x, y, x + width, y + height), atol=4)
        parts_xy = [(part.x, part.y) for part in found.parts]
        np.testing.assert_allclose(read["xy"][row][: len(parts_xy)], parts_xy, atol=4)


def test_an_unchanged_client_and_supervision_read_the_librarys_result(answers, demo_model, both):
    objects = demo_model.detect(both).objects
    assert len(objects) == 2
    for way in ("unchanged", "async", "direct"):
        assert_same(answers[way], objects)
    for mode in ("v0", "v1"):
        for way in ("file", "array", "header"):
            assert_same(answers[mode][way], objects)
    assert {"demo/1", "demo/latest", "demo"} <= set(answers["loaded"])
    assert answers["server"] == "partwise"


@pytest.mark.parametrize("mode", ["v0", "v1"])
def test_the_clients_settings_and_errors(answers, mode, quick_bundles, valve_photo):
    answer = answers[mode]
    assert [len(result["names"]) for result in answer["batch"]] == [0, 2, 0]
    assert answer["one"]["names"] == answer["file"]["names"][:1]
    assert np.shape(answer["zeroed"]["xy"]) == np.shape(answer["file"]["xy"])
    assert np.count_nonzero(answer["zeroed"]["xy"]) < np.count_nonzero(answer["file"]["xy"])
    assert len(answer["low"]["names"]) >= 2
    best = partwise.load_model(quick_bundles[0]).classify(valve_photo.read()).classes[0]
    assert answer["kinds"]["top"] == answer["kinds"]["predictions"][0]["class"] == best.class_name
    assert answer["kinds"]["confidence"] == pytest.approx(best.confidence, abs=0.05)
    assert answer["wrong key"][0] == 401
    assert answer["wrong model"][0] == 404 and "no version 7" in answer["wrong model"][1]
    assert decode_image(base64.b64decode(answers[f"drawn {mode}"])).shape == (480, 640, 3)


def test_class_filter(answers):
    assert answers["filtered"]["names"] == ["pliers"]


def test_the_hosted_route_takes_a_form_wrapped_text_and_percent(keyed_service, both):
    def count(confidence, **body):
        query = {"api_key": keyed_service.key, "confidence": confidence}
        return len(
            keyed_service.post("/roboflow/demo/1", params=query, **body).json()["predictions"]
        )

    assert count(40, files={"file": ("a.jpg", both)}) == 2
    assert count("best", content=base64.encodebytes(both)) == 2
    assert count(0.4, content=b"data:image/jpeg;base64," + base64.b64encode(both)) == 2


@pytest.mark.parametrize(
    "route",
    ["GET model/registry", "POST model/add", "POST infer/keypoints_detection", "POST demo/1"],
)
def test_every_route_needs_the_key(keyed_service, route):
    method, path = route.split()
    body = {"model_id": "demo/1", "image": {"value": ""}, "api_key": None}
    assert keyed_service.request(method, f"/roboflow/{path}", json=body).status_code == 401


@pytest.mark.parametrize(
    ("change", "status", "message"),
    [
        ({"image": {"value": "a"}}, 422, "not base64"),
        ({"image": {"value": "bm90IGFuIGltYWdl"}}, 422, "not an image"),
        ({"image": [{"value": ""}] * 65}, 422, "at most 64"),
        ({"image": None}, 422, "'image"),
        ({"confidence": 40}, 422, "'confidence"),
        ({"model_id": "demo/one"}, 404, "NAME/VERSION"),
        ({"model_id": "demo/0"}, 404, "no version 0"),
        ({"model_id": "a\0b"}, 404, "no model"),
    ],
)
def test_bad_requests(keyed_service, change, status, message):
    body = {"model_id": "demo/1", "api_key": keyed_service.key, "image": {"value": ""}, **change}
    reply = keyed_service.post("/roboflow/infer/keypoints_detection", json=body)
    assert (reply.status_code, message in reply.json()["detail"]) == (status, True)


def test_urls_are_not_fetched(keyed_service, elsewhere):
    fields = {"model_id": "demo/1", "api_key": keyed_service.key}
    image = {"type": "url", "value": elsewhere.url}
    replies = (
        keyed_service.post("/roboflow/infer/object_detection", json={**fields, "image": image}),
        keyed_service.post("/roboflow/demo/1", params={**fields, "image": elsewhere.url}),
    )
    assert all("fetches no URLs" in reply.json()["detail"] for reply in replies)
    assert not elsewhere.asked
