import lzma
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields
from pathlib import Path

import pytest
from benchmarks.servers import wait_for

from partwise.errors import OptionError
from partwise.options import TrainOptions
from partwise_service.tables import blobs


@pytest.fixture
def photo(valve_photo):
    return valve_photo.read()


def upload(client, bundle, name="mugs"):
    return client.post(f"/v1/models/{name}/versions", files={"file": bundle})


def served(client, photo, name="mugs", **query):
    reply = client.post(f"/v1/models/{name}/classify", content=photo, params=query)
    return reply.json()["model"]["version"] if reply.is_success else reply.status_code


def gauge(client, name):
    return client.app.state.service.metrics.registry.get_sample_value(f"partwise_{name}")


def test_versions_pins_and_rollback(client, quick_bundles, photo, count_rows, refused):
    for number, bundle in enumerate(quick_bundles, 1):
        assert upload(client, bundle).json()["version"] == served(client, photo) == number
    assert served(client, photo, version=1) == 1
    assert client.get("/v1/models/mugs/versions/1/bundle").content == quick_bundles[0]
    assert client.get("/v1/models/mugs/versions/2").json()["options"]["basis"] == ["gradients"]

    assert client.put("/v1/models/mugs/pin", json={"version": 1}).json()["version"] == 1
    upload(client, quick_bundles[1])
    assert served(client, photo) == 1
    [model] = client.get("/v1/models").json()["items"]
    assert [model[key] for key in ("version", "latest_version", "versions")] == [1, 3, 3]
    refused(client.delete("/v1/models/mugs/versions/1"), 409, "conflict", "pinned")
    refused(client.put("/v1/models/mugs/pin", json={"version": 9}), 404, "not_found", "version 9")
    assert client.delete("/v1/models/mugs/pin").json()["pinned_version"] is None
    assert served(client, photo) == 3

    assert client.delete("/v1/models/mugs/versions/3").status_code == 204
    assert (served(client, photo), served(client, photo, version=3)) == (2, 404)
    assert upload(client, quick_bundles[1]).json()["version"] == 4
    listed = client.get("/v1/models/mugs/versions").json()["items"]
    assert [version["version"] for version in listed] == [4, 2, 1]
    refused(client.get("/v1/models/mugs/versions/1/labels"), 404, "not_found", "uploaded")

    assert client.delete("/v1/models/mugs").status_code == 204
    assert served(client, photo) == 404
    assert count_rows("blobs") == gauge(client, "model_cache_bytes") == 0


def test_uploads_at_once_get_distinct_numbers(client, quick_bundles):
    with ThreadPoolExecutor(6) as pool:
        replies = pool.map(lambda bundle: upload(client, bundle), quick_bundles * 3)
    assert sorted(reply.json()["version"] for reply in replies) == [1, 2, 3, 4, 5, 6]


def test_a_bad_bundle_is_refused(client, quick_bundles, count_rows, refused):
    good = quick_bundles[0]
    reshaped = good.replace(b'"shape":[2', b'"shape":[3', 1)
    assert reshaped != good
    for bundle in (b"", b"\x80\x04pickle", good[:-8], reshaped):
        refused(upload(client, bundle), 422, "bad_bundle")
    assert count_rows("models") == count_rows("blobs") == 0


def test_a_replica_follows_changes_made_on_another(make_client, quick_bundles, photo):
    first, second = make_client(), make_client()
    upload(first, quick_bundles[0])
    assert served(second, photo) == 1
    upload(first, quick_bundles[1])
    wait_for(lambda: served(second, photo) == 2)
    first.put("/v1/models/mugs/pin", json={"version": 1})
    wait_for(lambda: served(second, photo) == 1)
    first.delete("/v1/models/mugs")
    wait_for(lambda: served(second, photo) == 404)
    assert gauge(second, "model_cache_bytes") == 0


def test_a_model_loads_once_and_the_cache_keeps_to_its_bytes(
    make_client, quick_bundles, valve_bundle, photo
):
    client = make_client(model_cache_mb=1)
    upload(client, quick_bundles[0])
    upload(client, valve_bundle, "valves")
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: served(client, photo), range(8))) == {1}
    assert gauge(client, "model_loads_total") == 1
    # One that is larger than the whole cache still serves, alone.
    assert client.post("/v1/models/valves/detect", content=photo).is_success
    assert gauge(client, "model_cache_bytes") > 2**20
    assert served(client, photo) == 1
    assert gauge(client, "model_cache_bytes") <= 2**20
    assert gauge(client, "model_loads_total") == 3


def test_a_failed_load_is_an_error_and_is_not_cached(client, quick_bundles, photo, refused):
    def store(content):
        with client.app.state.service.database.write() as connection:
            connection.execute(blobs.update().values(content=content))

    upload(client, quick_bundles[0])
    store(quick_bundles[0][:-1] + bytes([quick_bundles[0][-1] ^ 1]))
    for reply in (
        client.post("/v1/models/mugs/classify", content=photo),
        client.get("/v1/models/mugs/versions/1/bundle"),
    ):
        refused(reply, 500, "damaged_data", "Version 1 of model 'mugs'")
    store(quick_bundles[0])
    assert served(client, photo) == 1


def test_a_request_to_train_is_checked_before_it_is_queued(client, quick_zip, refused):
    def train(**fields):
        return client.post("/v1/models", json={"name": "m", "dataset": "mugs", **fields})

    refused(train(), 404, "not_found", "dataset 'mugs'")
    client.post("/v1/datasets", data={"name": "mugs"}, files={"file": quick_zip})
    refused(train(presett="fast"), 422, "bad_request", "presett")
    refused(train(preset="best", seed=-1), 422, "bad_request", "'accurate'", "'seed'")
    refused(train(basis=["auto", "gabor"]), 422, "bad_option", "auto")
    refused(client.post("/v1/models", data={"name": "m"}), 422, "bad_request", "application/json")
    for photo in client.get("/v1/datasets/mugs/photos").json()["items"][:6]:
        client.delete(f"/v1/datasets/mugs/photos/{photo['id']}")
    refused(train(kind="hough_forest"), 422, "too_few_examples", "'valve'", "'pliers'")
    assert client.get("/v1/jobs").json()["total"] == 0


def test_finetuning_without_pytorch_is_refused_at_once(client, quick_zip, refused, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    client.post("/v1/datasets", data={"name": "mugs"}, files={"file": quick_zip})
    reply = client.post("/v1/models", json={"name": "m", "dataset": "mugs", "preset": "finetuned"})
    refused(reply, 422, "bad_option", "partwise[finetune]", "pip install")
    assert client.get("/v1/jobs").json()["total"] == 0


def test_every_training_option_is_a_field_of_the_request(live):
    schemas = live.client.get("/openapi.json").json()["components"]["schemas"]
    for option in fields(TrainOptions):
        field = schemas["TrainRequest"]["properties"][option.name]
        assert field["description"] == option.metadata["description"]
        assert field["x-kinds"] == list(option.metadata["kinds"])


def test_an_option_that_the_kind_does_not_use_is_refused(live, refused):
    request = {"name": "a", "dataset": "a", "kind": "hough_forest", "group_classifier": "svm"}
    reply = live.client.post("/v1/models", json=request)
    refused(reply, 422, OptionError.code, "'group_classifier'", "'parts'")


def test_a_stored_model_with_an_unused_option_is_served(live, name):
    path = Path(__file__).parents[1] / "partwise/stored/format-1/categoriser.safetensors.xz"
    upload = {"file": lzma.decompress(path.read_bytes())}
    live.client.post(f"/v1/models/{name}/versions", files=upload).raise_for_status()
    assert live.client.get(f"/v1/models/{name}").json()["options"]["group_classifier"] == "svm"
