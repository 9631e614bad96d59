import json
import os
import threading
import uuid

import psycopg
import pytest
import sqlalchemy as sa
from benchmarks.servers import QUICK, fresh_database, postgres_admin, wait_for_job
from prometheus_client.parser import text_string_to_metric_families

from partwise.errors import OptionError
from partwise_service import server
from partwise_service.errors import DatabaseUnavailableError
from partwise_service.migrate import open_database
from partwise_service.settings import Settings, load_settings


def test_metrics_count_by_route_and_never_by_name(live, name, valve_photo):
    def samples():
        families = text_string_to_metric_families(live.client.get("/metrics").text)
        return {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}

    key = "partwise_requests_total", "POST", "/v1/models/{name}/detect", "404"
    before = samples().get(key, 0)
    live.client.post(f"/v1/models/{name}/detect", content=valve_photo.read())
    live.client.get(f"/{name}")
    after = samples()
    assert after[key] == before + 1
    assert after["partwise_database_up",] == 1
    assert ("partwise_jobs", "queued") in after
    assert name not in str(after)


def test_logs_are_json_with_request_ids_and_without_keys(launch):
    key = "key-5d1c0b9e"
    server = launch("serve", "--no-worker", api_key=key)
    made = server.client.get(f"/v1/models/{key}", params={"api_key": "mistyped-key"})
    server.client.get("/v1/jobs", headers={"X-Request-ID": "from-proxy-1"})
    server.wait_for_output("from-proxy-1.*\n")
    first, second = map(json.loads, server.output.splitlines()[1:])
    assert (first["request_id"], first["status"]) == (made.headers["x-request-id"], 404)
    assert (second["request_id"], second["path"]) == ("from-proxy-1", "/v1/jobs")
    assert key not in server.output
    assert "mistyped" not in server.output


@pytest.mark.parametrize(
    ("variables", "named"),
    [
        ({"DATABASE_URL": "mysql://user:hunter2@localhost/db"}, "DATABASE_URL"),
        ({"DATABASE_URL": "postgresql://user:a@hunter2@localhost/db"}, "%40"),
        ({"DATABASE_URL": "postgresql://user:hunter2"}, "DATABASE_URL"),
        ({"DATABASE_URL": "hunter2"}, "DATABASE_URL"),
        ({"DETECT_KEY": "hunter2"}, "API_KEY"),
        ({"DETECT_KEY": "hunter2", "API_KEY": "hunter2"}, "differ"),
        ({"LABEL_STUDIO_KEY": "hunter2"}, "API_KEY"),
        ({"LABEL_STUDIO_KEY": "hunter2", "DETECT_KEY": "hunter2", "API_KEY": "a"}, "differ"),
        ({"MAX_REQUESTS": "many", "API_KEY": "hunter2"}, "MAX_REQUESTS"),
    ],
)
def test_a_bad_setting_is_named_and_no_secret_is_shown(monkeypatch, variables, named):
    for variable in [each for each in os.environ if each.startswith("PARTWISE_")]:
        monkeypatch.delenv(variable)
    for variable, value in variables.items():
        monkeypatch.setenv(f"PARTWISE_{variable}", value)
    with pytest.raises(OptionError, match=named) as error:
        load_settings()
    assert "hunter2" not in str(error.value)


def test_a_database_that_cannot_be_opened_is_explained(backend, database_url, tmp_path):
    url = Settings(database_url=database_url).url
    url = url.set(database=str(tmp_path)) if backend == "sqlite" else url.set(password="hunter2")
    with pytest.raises(DatabaseUnavailableError, match="PARTWISE_DATABASE_URL") as error:
        open_database(Settings(database_url=url.render_as_string(hide_password=False)))
    assert "hunter2" not in str(error.value)


@pytest.fixture
def role(backend):
    postgres_admin(f"CREATE ROLE {(name := f'role_{uuid.uuid4().hex}')} LOGIN PASSWORD 'hunter2'")
    yield name
    postgres_admin(f"DROP ROLE {name}")


@pytest.mark.parametrize("backend", ["postgres"], indirect=True)
@pytest.mark.parametrize(
    ("set_up", "lacking"),
    [
        ("GRANT CREATE ON SCHEMA public TO ROLE", "GRANT CREATE ON DATABASE"),
        ("CREATE SCHEMA dbos", "GRANT USAGE, CREATE ON SCHEMA dbos"),
        (None, "GRANT ALL ON ALL TABLES IN SCHEMA dbos"),  # another role made the tables
    ],
)
def test_a_role_that_could_run_no_job_is_refused_with_the_grants_that_mend_it(
    role, template_url, launch, quick_zip, tmp_path, set_up, lacking
):
    def administer(statements):
        with psycopg.connect(admin_url) as connection:
            connection.execute(statements.replace("ROLE", role))

    with fresh_database("postgres", tmp_path, None if set_up else template_url) as admin_url:
        administer(set_up or "SELECT 1")
        url = sa.make_url(admin_url).set(username=role, password="hunter2").render_as_string(False)
        refused = launch("serve", database_url=url)
        assert refused.popen.wait(120) == 1
        assert lacking in refused.output
        assert "hunter2" not in refused.output and "Traceback" not in refused.output

        administer(refused.output.partition("run:")[2])
        running = launch("serve", database_url=url)
        running.client.post("/v1/datasets", data={"name": "quick"}, files={"file": quick_zip})
        job = running.client.post("/v1/models", json={"name": "m", "dataset": "quick", **QUICK})
        assert wait_for_job(running.client, job.json())["status"] == "succeeded"
        running.stop()


@pytest.mark.parametrize("failing", ["__init__", "start"])
def test_a_worker_that_cannot_start_is_logged_and_tried_again(monkeypatch, caplog, failing):
    stopped, attempts = threading.Event(), []

    def fail(*_):
        attempts.append(1)
        if len(attempts) == 2:
            stopped.set()
        raise OSError("no more processes")

    for method in ("__init__", "start", "stop"):
        stand_in = fail if method == failing else lambda *_: None
        monkeypatch.setattr(f"partwise_service.jobs.worker.Worker.{method}", stand_in)
    monkeypatch.setattr(server, "_RESTART_S", 0)
    server._work_until(stopped, None, None)
    assert caplog.text.count("OSError: no more processes") == 2
