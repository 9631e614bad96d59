import io
import struct
import threading
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from benchmarks.servers import QUICK, wait_for

from partwise.limits import MAX_CLASSES, MAX_NESTING, MIB
from partwise_service.access import MAX_JSON_BYTES

JSON = {"content-type": "application/json"}


def test_a_large_body_is_refused_unread_or_as_it_streams(live, refused):
    connection, status = live.begin_request("POST /v1/models/valves/detect", 2**40)
    connection.close()
    assert status == 413
    chunked = (b" " * MIB for _ in range(MAX_JSON_BYTES // MIB + 1))
    refused(
        live.client.post("/v1/models", content=chunked, headers=JSON), 413, "too_large", "8 MiB"
    )


def test_the_limit_on_uploads_is_a_setting(make_client, refused):
    client = make_client(max_upload_mb=1)
    reply = client.post("/v1/datasets", data={"name": "big"}, files={"file": bytes(MIB)})
    refused(reply, 413, "too_large", "1 MiB")


def test_small_inputs_that_stand_for_huge_ones_are_refused(live, name, refused):
    header = b"IHDR" + struct.pack(">IIBBBBB", 12_000, 12_000, 8, 2, 0, 0, 0)
    png = b"\x89PNG\r\n\x1a\n\0\0\0\x0d" + header + struct.pack(">I", zlib.crc32(header))
    reply = live.client.post("/v1/models/valves/detect", content=png + b"\0\0\0\0IDAT")
    refused(reply, 413, "too_large", "megapixels")

    with zipfile.ZipFile(archive := io.BytesIO(), "w") as deep:
        deep.writestr("a/" * (MAX_NESTING + 1) + "photo.jpg", b"")
    for path, fields in (("/v1/datasets", {"name": name}), ("/v1/models/valves/batch/zip", {})):
        reply = live.client.post(path, data=fields, files={"file": archive.getvalue()})
        refused(reply, 413, "too_large", "folders deep")

    # Only a zip's last record, which promises a directory of a gigabyte.
    ending = struct.pack("<4s4H2LH", b"PK\5\6", 0, 0, 1, 1, 2**30, 0, 0)
    reply = live.client.post("/v1/datasets", data={"name": name}, files={"file": ending})
    refused(reply, 413, "too_large", "250,000 files")

    refused(live.client.post("/v1/models", content=b"[" * 10**6, headers=JSON), 400, "bad_request")
    classes = [{"name": str(n)} for n in range(MAX_CLASSES + 1)]
    reply = live.client.put("/v1/datasets/valves/classes", json={"classes": classes, "revision": 1})
    refused(reply, 422, "bad_request", str(MAX_CLASSES))


def test_overload_is_refused_at_once_and_passes(launch, refused):
    server = launch("serve", "--no-worker", max_requests=2)
    path = "/v1/models/none/detect"
    with ExitStack() as waiting:
        for _ in range(2):
            waiting.enter_context(server.begin_request(f"POST {path}", 100)[0])
        refused(reply := server.client.post(path), 503, "overloaded")
        assert reply.headers["Retry-After"] == "1"
        assert server.client.get("/health").is_success
        assert server.client.get("/v1/models").is_success
    wait_for(lambda: server.client.post(path).status_code == 404)
    assert '"error"' not in server.output  # a client that leaves is no fault of the service's


def test_slow_requests_of_one_kind_leave_threads_for_the_others(client, refused):
    stuck, released = [], threading.Event()

    @client.app.get("/slow")
    def slow():
        stuck.append(1)
        released.wait(120)

    count = 2 * client.app.state.service.settings.max_requests
    with ThreadPoolExecutor(count) as pool:
        try:
            for _ in range(count):
                pool.submit(client.get, "/slow")
            wait_for(lambda: len(stuck) == count)
            refused(client.post("/v1/models/none/detect", content=bytes(2 * MIB)), 404, "not_found")
            assert client.post("/v1/datasets", data={"name": "mugs"}).status_code == 201
        finally:
            released.set()


def test_the_queue_of_jobs_is_bounded(make_client, quick_zip, refused):
    client = make_client(max_queued_jobs=2)
    client.post("/v1/datasets", data={"name": "quick"}, files={"file": quick_zip})
    request = {"name": "m", "dataset": "quick", **QUICK}
    first, _, third = (client.post("/v1/models", json=request) for _ in range(3))
    refused(third, 503, "overloaded", "2 jobs")
    assert "Retry-After" in third.headers
    client.post(f"/v1/jobs/{first.json()['id']}/cancel")
    assert client.post("/v1/models", json=request).status_code == 202
