"""With no Docker engine, the container files' commands and settings run as plain processes."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import sqlalchemy as sa
import yaml
from benchmarks.servers import environment, wait_for_job

ROOT = Path(__file__).parents[2]
DOCKERFILE = (ROOT / "Dockerfile").read_text().replace("\\\n", " ")
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]


def instructions(word):
    return re.findall(rf"^{word} +(.*)", DOCKERFILE, re.MULTILINE)


def test_the_image_is_built_from_files_that_exist_and_are_not_ignored():
    allowed = re.findall("^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    copies = [line.split()[:-1] for line in instructions("COPY") if "--from" not in line]
    assert sorted(source for sources in copies for source in sources) == sorted(allowed)
    assert [source for source in allowed if not (ROOT / source).exists()] == []
    assert instructions("USER")[-1] not in ("root", "0")


def test_no_secret_has_a_default():
    for service in SERVICES.values():
        for variable, value in service["environment"].items():
            if re.search("PASSWORD|KEY", variable):
                assert re.fullmatch(r"\$\{\w+:(\?.+|-)\}", value)


@pytest.mark.parametrize("backend", ["postgres"], indirect=True)
def test_the_composed_services_train_with_no_network(
    database_url, launch, quick_zip, tmp_path, monkeypatch
):
    url = sa.make_url(database_url)
    secrets = {"POSTGRES_PASSWORD": url.password, "PARTWISE_API_KEY": "key-93c1f0"}

    def here(text):
        """A container's paths, addresses and variables, as they are in this test."""
        text = re.sub(r"\$\{(\w+):.*\}", lambda found: secrets.get(found[1], ""), text)
        text = re.sub("^/data|/opt/partwise", str(tmp_path), text).replace("0.0.0.0", "127.0.0.1")
        return text.replace(
            "partwise@db/partwise", f"{url.username}@{url.host}:{url.port}/{url.database}"
        )

    def run(command):
        program, *arguments = json.loads(command)
        assert program == "python"
        return subprocess.run([sys.executable, *arguments], env=environment()).returncode

    assert run(here(instructions("RUN")[2])) == 0
    assert json.loads(instructions("ENTRYPOINT")[0]) == ["partwise"]
    in_image = dict(pair.split("=") for pair in instructions("ENV")[-1].split()[1:])
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))

    def start(service):
        settings = {}
        for variable, value in (in_image | service["environment"]).items():
            if variable.startswith("PARTWISE_"):
                settings[variable.removeprefix("PARTWISE_").lower()] = here(value)
            else:
                monkeypatch.setenv(variable, here(value))
        return launch(*map(here, service["command"]), **settings)

    api, _ = start(SERVICES["api"]), start(SERVICES["worker"])
    assert api.client.get("/v1/jobs", headers={"Authorization": ""}).status_code == 401
    api.client.post("/v1/datasets", data={"name": "quick"}, files={"file": quick_zip})
    request = {"name": "m", "dataset": "quick", "kind": "categoriser", "basis": "backbone"}
    job = wait_for_job(api.client, api.client.post("/v1/models", json=request).json())
    assert job["status"] == "succeeded", job["error"]

    check = instructions("HEALTHCHECK")[0].partition("CMD ")[2]
    check = check.replace("8000", str(api.client.base_url.port))
    assert run(check) == 0
    assert run(check.replace("/health", "/absent")) != 0
