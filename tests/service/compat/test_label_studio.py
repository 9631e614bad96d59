import base64
import re
from pathlib import Path

import numpy as np
import pytest

from partwise.errors import ImageError
from partwise_service.compat.label_config import read_label_config
from partwise_service.compat.label_studio_files import LabelStudioFiles
from partwise_service.errors import BadRequestError, UpstreamError
from partwise_service.settings import Settings

MANUAL = Path(__file__).parents[3] / "docs/integrations.md"
CONFIG = re.search(r"```xml\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)[1]
OWN_NAMES = """<View><Image name="shot" value="$photo"/>
<KeyPointLabels name="kp" toName="shot"><Label value="Wheel" alias="w"/></KeyPointLabels></View>"""
CHOICES = """<View><Image name="image" value="$image"/>
<Choices name="kind" toName="image">
<Choice value="valve"/><Choice value="pliers"/></Choices></View>"""
STORED = "/storage-data/uploaded/?filepath=upload%2F3%2Fa+b.jpg"


@pytest.fixture
def predict(keyed_service, studio, valve_photo):
    studio.files = {STORED: valve_photo.read(), "/data/local-files/?d=text": b"text"}

    def call(*addresses, config=CONFIG, key="image", model="demo", password=None):
        tasks = [{"id": n, "data": {key: address}} for n, address in enumerate(addresses)]
        body = {"tasks": tasks, "project": "1.1", "label_config": config, "params": {}}
        login = "anybody", password or keyed_service.studio_key
        return keyed_service.post(f"/label-studio/{model}/predict", json=body, auth=login)

    return call


def files_of(server, token):
    return LabelStudioFiles(Settings(label_studio_url=f"{server.url}/", label_studio_token=token))


def test_connecting(keyed_service, predict):
    login = "anybody", keyed_service.studio_key
    assert keyed_service.get("/label-studio/demo/health", auth=login).json() == {"status": "UP"}
    setup = keyed_service.post("/label-studio/demo/setup", json={"extra_params": None}, auth=login)
    [prediction] = predict("/data/upload/3/a b.jpg").json()["results"]
    assert setup.json()["model_version"] == prediction["model_version"]
    assert prediction["model_version"].startswith("demo/1-")
    assert keyed_service.post("/label-studio/demo/webhook", json={}).json() == {"status": "ok"}
    assert keyed_service.get("/label-studio/other/health", auth=login).status_code == 404


@pytest.mark.parametrize("route", ["GET health", "POST setup", "POST predict"])
@pytest.mark.parametrize("authorization", ["", "Basic dXNlcjp3cm9uZw==", "Basic ?a", "Bearer x"])
def test_routes_need_the_key(keyed_service, route, authorization):
    method, path = route.split()
    headers = {"Authorization": authorization}
    reply = keyed_service.request(method, f"/label-studio/demo/{path}", headers=headers)
    assert reply.status_code == 401


def test_the_detect_key_cannot_have_label_studios_photos_read(
    keyed_service, predict, studio, refused
):
    studio.asked.clear()
    reply = predict("upload/3/a b.jpg", password=keyed_service.key)
    refused(reply, 403, "forbidden", "PARTWISE_LABEL_STUDIO_KEY")
    assert not studio.asked
    assert predict("upload/3/a b.jpg", password=keyed_service.full_key).is_success

    own = {"Authorization": f"Bearer {keyed_service.studio_key}"}
    for path in ("/v1/models", "/v1/models/demo/detect", "/roboflow/demo/1"):
        refused(keyed_service.post(path, headers=own), 403, "forbidden", "Label Studio")
    assert keyed_service.get("/v1/models", auth=("a", keyed_service.full_key)).status_code == 401


def test_with_no_label_studio_to_fetch_from_the_detect_key_is_enough(make_client, quick_bundles):
    client = make_client(api_key="full", detect_key="detect", label_studio_url=None)
    client.post("/v1/models/m/versions", files={"file": quick_bundles[0]})
    assert client.get("/label-studio/m/health", auth=("anybody", "detect")).is_success


def test_predictions_lie_on_the_parts(predict, valve_photo):
    box, *points = predict("upload/3/a b.jpg").json()["results"][0]["result"]
    [label] = valve_photo.labels
    place = [box["value"][key] for key in ("x", "y", "width", "height")]
    np.testing.assert_allclose(np.multiply(place, [6.4, 4.8] * 2), label.box_xywh, atol=20)
    points_xy = [(point["value"]["x"] * 6.4, point["value"]["y"] * 4.8) for point in points]
    np.testing.assert_allclose(points_xy, label.parts_xy, atol=8)
    assert {point["parentID"] for point in points} == {box["id"]}


def test_label_studios_sdk_accepts_the_predictions(predict, with_clients):
    projects = [
        (CONFIG, "image", "demo"),
        (OWN_NAMES, "photo", "demo"),
        (CHOICES, "image", "kinds"),
    ]
    cases = [
        (config, predict("upload/3/a b.jpg", config=config, key=key, model=model).json()["results"])
        for config, key, model in projects
    ]
    assert [len(results[0]["result"]) for _, results in cases] == [6, 1, 1]
    code = """
        from label_studio_sdk.label_interface import LabelInterface
        answer = [LabelInterface(xml).validate_prediction(found) for xml, [found] in given["cases"]]
    """
    mismatched = CHOICES, cases[0][1]
    assert with_clients(code, cases=[*cases, mismatched]) == [True, True, True, False]


def test_a_failed_task_gets_no_prediction_and_spoils_no_other(predict, valve_photo, keyed_server):
    inline = "data:image/jpeg;base64," + base64.b64encode(valve_photo.read()).decode()
    addresses = "upload/3/absent.jpg", inline, "/data/local-files/?d=text", None, "upload/3/a b.jpg"
    results = predict(*addresses).json()["results"]
    assert [result and len(result["result"]) for result in results] == [[], 6, [], [], 6]
    assert "task 0: Label Studio answered 404" in keyed_server.output
    assert predict("upload/3/absent.jpg").status_code == 422


def test_a_config_with_none_of_the_names_is_an_error(predict):
    assert "'bonnet'" in predict("upload/3/a b.jpg", config=CHOICES).json()["detail"]


@pytest.mark.parametrize(
    "xml", ["", "<View>", "<View><Text/></View>", '<!DOCTYPE a [<!ENTITY e "e">]><View>&e;</View>']
)
def test_bad_configs(xml):
    with pytest.raises(BadRequestError, match="labelling config"):
        read_label_config(xml)


def test_an_exact_name_wins_over_one_in_another_case():
    config = read_label_config(CHOICES.replace("pliers", "Valve"))
    found = [config.find("choices", name).label for name in ("valve", "Valve", "VALVE")]
    assert found == ["valve", "Valve", "valve"]


@pytest.mark.parametrize(
    ("address", "path"),
    [
        ("/data/upload/3/a%20b.jpg", STORED),
        ("URL/data/upload/3/a b.jpg", STORED),
        ("/storage-data/uploaded/?filepath=upload/3/a b.jpg", STORED),
        ("upload/3/ü.jpg", "/data/upload/3/%C3%BC.jpg"),
        ("URL/data/local-files/?d=dir/a.jpg", "/data/local-files/?d=dir%2Fa.jpg"),
        ("/data/local-files?d=a%2Bb.jpg", "/data/local-files/?d=a%2Bb.jpg"),
        ("s3://bucket/a.jpg", "/tasks/7/presign/?fileuri=czM6Ly9idWNrZXQvYS5qcGc%3D"),
    ],
)
@pytest.mark.parametrize("personal", [True, False])
def test_each_form_of_address_with_each_kind_of_token(studio, address, path, personal):
    studio.files = {path: "/moved", "/moved": b"photo"}
    files = files_of(studio, studio.token if personal else "old")
    assert files.fetch(address.replace("URL", studio.url), 7) == b"photo"


def test_an_expired_access_token_is_refreshed(studio):
    studio.files, files = {STORED: b"photo"}, files_of(studio, studio.token)
    for _ in range(2):
        assert files.fetch("upload/3/a b.jpg", 1) == b"photo"
        studio.access += 1


@pytest.mark.parametrize(
    ("token", "message"),
    [("a.b.c", "refused the personal"), ("stale", "refused the legacy"), (None, "needs a token")],
)
def test_a_refusal_names_the_kind_of_token(studio, token, message):
    with pytest.raises(UpstreamError, match=message):
        files_of(studio, token).fetch("upload/3/a.jpg", 1)


def test_with_no_label_studio_set():
    with pytest.raises(UpstreamError, match="PARTWISE_LABEL_STUDIO_URL"):
        LabelStudioFiles(Settings(label_studio_url=None)).fetch("upload/3/a.jpg", 1)


@pytest.mark.parametrize(
    "address",
    [
        *("OTHER/a.jpg", "OTHER/data/upload/3/a.jpg", "OTHER/data/local-files/?d=a.jpg"),
        *("upload/moved.jpg", "/api/users", "/data/upload/../../api/users"),
        *("/data/upload/%2e%2e/%2e%2e/api/users", "/data/upload/..\\..\\api", "http://[", "FILE"),
    ],
)
def test_nothing_else_is_fetched(studio, elsewhere, tmp_path, address):
    (tmp_path / "a.jpg").write_bytes(b"photo")
    studio.files = {"/data/upload/moved.jpg": f"{elsewhere.url}/a.jpg", "/api/users": b"secret"}
    studio.asked.clear()
    address = address.replace("OTHER", elsewhere.url).replace("FILE", (tmp_path / "a.jpg").as_uri())
    with pytest.raises(ImageError):
        files_of(studio, "old").fetch(address, 1)
    assert not elsewhere.asked
    assert not [path for path in studio.asked if "api" in path]
