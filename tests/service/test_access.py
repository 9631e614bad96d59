import re
from itertools import product

import pytest
from fastapi import APIRouter
from fastapi.testclient import TestClient

from partwise_service.app import create_app
from partwise_service.settings import Settings

KEY, DETECT_KEY = "manage-0f3a9c", "detect-77b1e2"


def bearer(key):
    return {"Authorization": f"Bearer {key}" if key else ""}


def test_each_route_needs_its_key(make_client, refused):
    client = make_client(api_key=KEY, detect_key=DETECT_KEY)
    paths = client.get("/openapi.json", headers=bearer(None)).json()["paths"]
    guarded = [path for path in paths if path.startswith(("/v1/", "/metrics"))]
    assert len(guarded) > 20
    for path in guarded:
        url = re.sub(r"{\w+}", "1", path)
        for method in paths[path]:
            for key in (None, "wrong", KEY[:-1], KEY + "x"):
                refused(client.request(method, url, headers=bearer(key)), 401, "unauthorised")
            detects = path.endswith(("/detect", "/classify", "/heat-maps"))
            reply = client.request(method, url, headers=bearer(DETECT_KEY))
            assert reply.status_code == (404 if detects else 403), path
            assert client.request(method, url).status_code not in (401, 403)
    for path in ("/health", "/ready"):
        assert client.get(path, headers=bearer(None)).status_code == 200
    assert client.get("/v1/models", headers={"Host": "vision.example"}).status_code == 200


def test_a_route_that_declares_nothing_needs_the_full_key(tmp_path):
    app = create_app(Settings(data_dir=tmp_path, api_key=KEY, detect_key=DETECT_KEY))
    router = APIRouter()
    for path in ("/new", "/roboflow/model/new", "/console/new"):  # the last two shadow open ones
        router.add_api_route(path, lambda: "secret", methods=["GET", "POST"])
    app.routes[:0] = router.routes
    client = TestClient(app)
    for route, method in product(router.routes, ("GET", "HEAD", "POST")):
        statuses = [
            client.request(method, route.path, headers=bearer(key)).status_code
            for key in (None, DETECT_KEY, KEY)
        ]
        assert statuses == [401, 403, 200], (method, route.path)


@pytest.mark.parametrize("backend", ["sqlite"], indirect=True)
def test_a_refused_callers_body_is_not_read(launch):
    server = launch("serve", "--no-worker", api_key=KEY)
    for path in ("/v1/datasets", "/v1/models", "/v1/models/m/detect", "/no/such/route"):
        connection, status = server.begin_request(f"POST {path}", 1000)
        connection.close()
        assert status == 401  # and not 100, which asks for the body


def test_with_no_key_a_web_page_cannot_use_it(client, refused):
    for host in ("localhost:8000", "127.0.0.1:8000", "[::1]:8000", "LOCALHOST"):
        headers = {"Host": host, "Origin": f"http://{host}"}
        assert client.get("/v1/models", headers=headers).status_code == 200
    for host in ("site.example", "localhost.site.example", "127.0.0.1.site.example", "[", ""):
        refused(client.get("/v1/models", headers={"Host": host}), 403, "forbidden", "API_KEY")
    for origin in ("http://site.example", "null", "http://localhost:3000"):
        reply = client.post("/v1/datasets", data={"name": "x"}, headers={"Origin": origin})
        refused(reply, 403, "forbidden", "API_KEY")
    assert client.get("/v1/datasets").json()["total"] == 0


def test_with_no_key_it_refuses_to_listen_beyond_loopback(launch):
    process = launch("serve", "--host", "0.0.0.0")
    assert process.popen.wait(120) == 1
    assert "PARTWISE_API_KEY" in process.output
