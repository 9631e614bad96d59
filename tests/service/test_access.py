import re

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
