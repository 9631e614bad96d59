"""Schemathesis sends what the OpenAPI document allows and what it doesn't, to a real server."""

import os
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

from benchmarks.servers import QUICK

from partwise_service.app import create_app
from partwise_service.settings import Settings

# More find more: PARTWISE_TEST_EXAMPLES=100 pytest tests/service/test_openapi.py
EXAMPLES = os.environ.get("PARTWISE_TEST_EXAMPLES", "4")
CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
]


def test_no_request_gets_a_5xx_or_an_undocumented_reply(launch, quick_zip, quick_bundles, tmp_path):
    server = launch("serve", "--no-worker", max_queued_jobs=10**6, log_level="warning")
    client = server.client
    client.post("/v1/datasets", data={"name": "mugs"}, files={"file": quick_zip})
    client.post("/v1/models/mugs/versions", files={"file": quick_bundles[0]})
    job = client.post("/v1/models", json={"name": "mugs", "dataset": "mugs", **QUICK}).json()
    # Mostly names that exist, or the requests would get no further than a 404.
    known = {"path.name": "mugs", "path.photo_id": 1, "path.version": 1, "path.job_id": job["id"]}
    config = "".join(
        f"[dictionaries.d{n}]\nvalues = [{value!r}]\n" for n, value in enumerate(known.values())
    )
    config += "[parameters]\n" + "".join(
        f'"{key}" = {{ dictionary = "d{n}", probability = 0.8 }}\n' for n, key in enumerate(known)
    )
    (tmp_path / "schemathesis.toml").write_text(config)
    command = [
        *(Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"),
        *("--checks", ",".join(CHECKS), "--phases", "examples,fuzzing", "--seed", "1"),
        *("--max-examples", EXAMPLES, "--suppress-health-check", "all", "--no-shrink"),
    ]
    # Deletions last, so that the others have something to work on.
    for chosen in ("--exclude-method", "--include-method"):
        run = subprocess.run([*command, chosen, "DELETE"], cwd=tmp_path, capture_output=True)
        assert run.returncode == 0, run.stdout.decode() + run.stderr.decode() + server.output


def test_names_are_distinct_as_generators_of_clients_need(tmp_path):
    document = create_app(Settings(data_dir=tmp_path)).openapi()
    titles = [schema["title"] for schema in document["components"]["schemas"].values()]
    operations = [
        each["operationId"] for path in document["paths"].values() for each in path.values()
    ]
    for names in (titles, operations):
        assert [name for name in names if names.count(name) > 1] == []


def bodies(client, media_type):
    """The method and address of each route that takes such a body, and whether it takes others."""
    for path, operations in client.get("/openapi.json").json()["paths"].items():
        for method, operation in operations.items():
            if media_type in (kinds := operation.get("requestBody", {}).get("content", {})):
                yield method, re.sub(r"\{\w+\}", "1", path), len(kinds) > 1


def test_every_route_explains_faulty_json(client, refused):
    for method, address, _ in bodies(client, "application/json"):
        send = partial(
            client.request, method, address, headers={"content-type": "application/json"}
        )
        refused(send(json={"misspelt": 1}), 422, "bad_request", "misspelt")
        refused(send(content=b"{"), 422, "bad_request", "not JSON")
        refused(send(content=b'["\xff"]'), 400, "bad_request", "UTF-8")


def test_no_route_passes_over_a_part_of_its_form(client, refused):
    for method, address, is_detection in bodies(client, "multipart/form-data"):
        field = "image" if is_detection or re.search("photos$|calibrations", address) else "file"
        for form, word in (
            ({"files": {field: b"x"}, "data": {"misspelt": 1}}, "misspelt"),
            ({"files": [(field, b"x"), (field, b"y")]}, "2 times"),
            ({"files": {field: (None, "a.zip")}}, f"-F {field}=@"),
        ):
            reply = client.request(method, address, **form)
            refused(reply, 422, "bad_request", "one file" if is_detection else word)
