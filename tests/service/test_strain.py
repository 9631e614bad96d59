"""Long detections, clients that leave and clients that stall. None may hold up the others."""

import asyncio
import base64
import io
import json
import select
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from benchmarks.servers import launcher, quick_dataset, wait_for
from fastapi import Request
from PIL import Image

from partwise.limits import MIB
from partwise_service.detection.scheduler import Scheduler
from partwise_service.errors import DetectionTimedOutError

# With objects this small, the search takes far longer than any test.
ENDLESS = "/v1/models/valves/detect?object_size=12,24"
CONFIG = """<View><Image name="i" value="$image"/>
<RectangleLabels name="b" toName="i"><Label value="valve"/></RectangleLabels></View>"""


@pytest.fixture(scope="module")
def server(tmp_path_factory, valve_bundle):
    with launcher(tmp_path_factory.mktemp("strain")) as launch:
        server = launch(
            "serve", "--no-worker", detect_timeout_s=3600, stall_timeout_s=2, max_requests=8
        )
        server.client.post("/v1/models/valves/versions", files={"file": valve_bundle})
        server.client.post("/v1/datasets", data={"name": "big"})
        padded = quick_dataset().photos[0].read() + np.random.default_rng(0).bytes(12 * MIB)
        server.client.post("/v1/datasets/big/photos", files={"image": padded}).raise_for_status()
        yield server


@pytest.fixture(scope="module")
def large_photo():
    Image.new("L", (8000, 6000), 128).save(jpeg := io.BytesIO(), "JPEG")
    return jpeg.getvalue()


def connect(server, sent=b""):
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
    connection.settimeout(120)
    connection.connect(("127.0.0.1", server.client.base_url.port))
    connection.sendall(sent)
    return connection


def message(line, body=b""):
    head = f"{line} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


def read_to_end(connection, pause_s=0):
    received = bytearray()
    with suppress(ConnectionResetError):
        while piece := connection.recv(1 << 16):
            received += piece
            time.sleep(pause_s)
    return received


def cpu_ticks(server):
    return int(Path(f"/proc/{server.popen.pid}/stat").read_text().split()[13])


def is_idle(server):
    before = cpu_ticks(server)
    time.sleep(0.5)
    return cpu_ticks(server) - before < 3


def test_small_detections_pass_large_ones_which_stop_when_their_clients_leave(
    server, large_photo, valve_photo
):
    def detect():
        return server.client.post("/v1/models/valves/detect", content=valve_photo.read()).json()

    alone, before = detect(), cpu_ticks(server)
    with ExitStack() as clients:
        request = message(f"POST {ENDLESS}", large_photo)
        large = [clients.enter_context(connect(server, request)) for _ in range(2)]
        wait_for(lambda: cpu_ticks(server) > before + 30)
        assert [detect() for _ in range(3)] == [alone] * 3
        assert select.select(large, [], [], 0)[0] == []  # neither has its answer
    wait_for(lambda: is_idle(server), 30)
    assert '"error"' not in server.output


@pytest.mark.parametrize("backend", ["sqlite"], indirect=True)
def test_every_route_that_detects_has_the_deadline(make_client, valve_bundle, valve_photo, refused):
    client, photo = make_client(detect_timeout_s=0.001), valve_photo.read()
    client.post("/v1/models/m/versions", files={"file": valve_bundle})
    text = base64.b64encode(photo).decode()
    tasks = [{"data": {"image": f"data:image/jpeg;base64,{text}"}}]
    for path, body in {
        "/v1/models/m/detect": photo,
        "/v1/models/m/heat-maps": photo,
        "/roboflow/m/1": text,
        "/roboflow/infer/object_detection": json.dumps({"model_id": "m", "image": {"value": text}}),
        "/label-studio/m/predict": json.dumps({"tasks": tasks, "label_config": CONFIG}),
    }.items():
        refused(client.post(path, content=body), 413, "detection_timed_out", "DETECT_TIMEOUT_S")


def test_the_order_of_passing_and_what_it_costs(monkeypatch):
    """On a clock that only the work moves."""
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr("partwise_service.detection.scheduler.time", clock)
    lengths_s = {"long": 20, "as long": 20, "middling": 1, "short": 0.02, "too long": 40}
    all_waiting, ended = threading.Event(), {}

    def work(name, checkpoint):
        all_waiting.wait(120)
        for _ in range(round(lengths_s[name] / 0.01)):
            checkpoint()
            clock.now += 0.01
        ended[name] = clock.now
        return name

    async def run_all():
        request = Request({"type": "http"}, asyncio.Event().wait)
        asyncio.get_running_loop().call_later(0.01, all_waiting.set)
        runs = (scheduler.run(request, partial(work, name)) for name in lengths_s)
        return await asyncio.gather(*runs, return_exceptions=True)

    # In a thread of its own, since a browser test may have left a loop running in this one.
    with closing(Scheduler("test", timeout_s=30)) as scheduler, ThreadPoolExecutor(1) as thread:
        *names, error = thread.submit(asyncio.run, run_all()).result()
    assert names == ["long", "as long", "middling", "short"]
    assert isinstance(error, DetectionTimedOutError)
    assert list(ended) == ["short", "middling", "long", "as long"]
    assert ended["short"] < 1
    assert clock.now < 1.25 * (20 + 20 + 1 + 30)


def test_detections_run_side_by_side_and_each_ends_once(monkeypatch):
    monkeypatch.setattr("partwise_service.detection.scheduler._LONG_S", 0.01)
    together, ended = threading.Barrier(2, timeout=30), []

    def work(number, checkpoint):
        if number < 2:
            together.wait()
        for _ in range(1 if number % 3 == 2 else 30):
            checkpoint()
            time.sleep(0.001)
        ended.append(number)
        return number

    async def run_all():
        request = Request({"type": "http"}, asyncio.Event().wait)
        return await asyncio.gather(*(scheduler.run(request, partial(work, n)) for n in range(12)))

    with closing(Scheduler("test", 30, threads=2)) as scheduler, ThreadPoolExecutor(1) as thread:
        assert thread.submit(asyncio.run, run_all()).result(60) == sorted(ended) == [*range(12)]


def test_stalled_downloads_lock_out_no_upload_and_are_cut_off(server, name):
    export = "/v1/datasets/big/export"
    with ExitStack() as clients:
        stalled = [clients.enter_context(connect(server, message(f"GET {export}"))) for _ in "ab"]
        for connection in stalled:
            assert connection.recv(12) == b"HTTP/1.1 200"
        assert server.client.post("/v1/datasets", data={"name": name}).status_code == 201
        wait_for(lambda: server.output.count(f'{export}", "status": 200') == 2)  # both have ended
        assert all(len(read_to_end(connection)) < 12 * MIB for connection in stalled)
    assert len(server.client.get(export).content) > 12 * MIB


def test_a_reply_is_cut_off_only_if_none_of_it_is_read(server):
    request = message("GET /v1/datasets/big/photos/1/file")
    whole = server.client.get("/v1/datasets/big/photos/1/file").content
    with connect(server, request) as slow, connect(server, request) as stalled:
        assert read_to_end(slow, pause_s=0.025).endswith(whole)  # over twice the limit in all
        assert len(read_to_end(stalled)) < len(whole)


def test_a_client_that_stalls_anywhere_in_a_request_is_cut_off(server):
    head = b"POST /v1/models HTTP/1.1\r\nHost: localhost\r\n"
    with ExitStack() as clients:
        silent, in_headers, in_second, in_refused, in_body, resting = (
            clients.enter_context(connect(server, sent))
            for sent in (
                b"",
                head,
                b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n",
                head + b"Content-Length: 99999999\r\n\r\n",
                head + b"Connection: close\r\nContent-Length: 9\r\n\r\n{",
                b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n",
            )
        )
        for connection, more in ((in_second, head), (in_refused, b"{")):
            connection.recv(1)
            connection.sendall(more)
        assert read_to_end(silent) == read_to_end(in_headers) == b""
        assert b"200 OK" in read_to_end(in_second)
        assert b"too_large" in read_to_end(in_refused)
        assert b"No more of the request came for 2 s" in read_to_end(in_body)
        resting.sendall(message("GET /health"))  # between requests, a connection may rest
        assert read_to_end(resting).count(b"200 OK") == 2
