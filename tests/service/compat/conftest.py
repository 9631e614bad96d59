"""A live service with a key, a stand-in for Label Studio's files, and other projects' clients."""

import json
import subprocess
import textwrap
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from benchmarks.servers import launcher

CLIENTS_PYTHON = Path(__file__).parents[3] / ".peers/clients/bin/python"
KEY, DETECT_KEY, PERSONAL_TOKEN = "the-main-key", "the-detect-key", "head.claims.signature"
STUDIO_KEY = "the-label-studio-key"


class Studio(BaseHTTPRequestHandler):
    """Serves `server.files` by path, to the holder of an access token or of the legacy token."""

    def do_POST(self):
        given = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if (self.path, given) != ("/api/token/refresh/", {"refresh": PERSONAL_TOKEN}):
            return self.answer(401)
        self.server.access += 1
        self.answer(200, json.dumps({"access": f"a{self.server.access}"}).encode())

    def do_GET(self):
        self.server.asked.append(self.path)
        if self.headers["Authorization"] not in (f"Bearer a{self.server.access}", "Token old"):
            return self.answer(401)
        found = self.server.files.get(self.path)
        if isinstance(found, str):
            return self.answer(303, Location=found)
        self.answer(200 if found else 404, found or b"")

    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@contextmanager
def stand_in():
    with ThreadingHTTPServer(("127.0.0.1", 0), Studio) as server:
        server.files, server.asked, server.access = {}, [], 0
        server.url, server.token = f"http://127.0.0.1:{server.server_port}", PERSONAL_TOKEN
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def studio():
    with stand_in() as server:
        yield server


@pytest.fixture
def elsewhere():
    """A second server, which partwise has not been told of."""
    with stand_in() as server:
        yield server


@pytest.fixture(scope="session")
def keyed_server(tmp_path_factory, demo_model, quick_bundles, studio):
    """Its models are "demo" and the categoriser "kinds"."""
    keys = {"api_key": KEY, "detect_key": DETECT_KEY, "label_studio_key": STUDIO_KEY}
    with launcher(tmp_path_factory.mktemp("data"), **keys) as launch:
        server = launch(
            "serve", "--no-worker", label_studio_url=studio.url, label_studio_token=PERSONAL_TOKEN
        )
        for name, bundle in {"demo": demo_model.to_bytes(), "kinds": quick_bundles[0]}.items():
            reply = server.client.post(f"/v1/models/{name}/versions", files={"file": bundle})
            reply.raise_for_status()
        yield server


@pytest.fixture(scope="session")
def keyed_service(keyed_server):
    """A client that sends no key by itself. Its `key` is the detection key."""
    with keyed_server.new_client() as client:
        del client.headers["Authorization"]
        client.key, client.studio_key, client.full_key = DETECT_KEY, STUDIO_KEY, KEY
        yield client


@pytest.fixture(scope="session")
def with_clients():
    """Runs code among the real clients. It reads the dict `given`, and sets `answer`."""
    if not CLIENTS_PYTHON.exists():
        pytest.skip("needs the other projects' clients; run .ci/clients")

    def run(code, **given):
        start = "import json, sys\ngiven = json.load(sys.stdin)\n"
        end = "\nprint()\nprint(json.dumps(answer))"
        command = [CLIENTS_PYTHON, "-c", start + textwrap.dedent(code) + end]
        done = subprocess.run(command, input=json.dumps(given), capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout.splitlines()[-1])

    return run
