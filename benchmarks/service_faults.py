"""Kills the API, the worker and its child at random moments while a user works, then audits."""

import itertools
import os
import random
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import httpx
from benchmarks.servers import QUICK, Process, quick_dataset, wait_for, wait_for_job, zipped

_UNFINISHED = ("queued", "running")


class User:
    """Uploads, relabels, trains and runs batches, and notes all that the service acknowledges."""

    def __init__(self, url: str) -> None:
        self.client = httpx.Client(base_url=url, timeout=300, trust_env=False)
        self.datasets: list[str] = []
        self.jobs: list[dict[str, Any]] = []
        self.relabelled: dict[str, dict[str, Any]] = {}
        self._numbers = itertools.count()
        self._archive = zipped(quick_dataset())

    def work(self, stopped: threading.Event) -> None:
        with suppress(httpx.TransportError):
            while not stopped.is_set():
                self.take_turn()

    def take_turn(self) -> None:
        name = f"set-{next(self._numbers)}"
        self._ask("POST", "datasets", data={"name": name}, files={"file": self._archive})
        self.datasets.append(name)
        photo = self._ask("GET", f"datasets/{name}/photos")["items"][0]
        path, change = f"datasets/{name}/photos/{photo['id']}", {"labels": [], "revision": 1}
        self.relabelled[path] = self._ask("PUT", f"{path}/labels", json=change)
        # A few jobs are always waiting, so that the worker is never killed at rest.
        if self.count("queued") < 4:
            request = {"name": "m", "dataset": name, **QUICK}
            self.jobs.append(self._ask("POST", "models", json=request))
            if len(self.jobs) > 1:
                self.jobs.append(self._ask("POST", "models/m/evaluate", json={"dataset": name}))

    def count(self, status: str) -> int:
        return self._ask("GET", "jobs", params={"status": status, "limit": 1})["total"]

    def audit(self) -> dict[str, Any]:
        """Raises if anything acknowledged is lost, a job sticks, or a version is doubled."""
        wait_for(lambda: not any(map(self.count, _UNFINISHED)), 900, 0.2)
        datasets = {each["name"]: each["images"] for each in self._all("datasets")}
        assert datasets.keys() >= set(self.datasets), "a dataset was lost"
        assert set(datasets.values()) == {8}, "half a dataset is stored"
        for path, saved in self.relabelled.items():
            assert self._ask("GET", path)["labels"] == saved["labels"], "labels were lost"
        jobs = {job["id"]: job for job in self._all("jobs")}
        assert jobs.keys() >= {job["id"] for job in self.jobs}, "a job was lost"
        done = [job for job in jobs.values() if job["status"] == "succeeded"]
        versions = [(each["job"], each["version"]) for each in self._all("models/m/versions")]
        trained = [(job["id"], job["version"]) for job in done if job["kind"] == "train"]
        assert sorted(versions) == sorted(trained), "versions and trainings differ"
        for job in done:
            if job["kind"] == "evaluate":
                results = self._ask("GET", f"jobs/{job['id']}/results")["photos"]
                assert len({entry["photo"] for entry in results}) == len(results) == 8
        outcomes = Counter(job["error_code"] or job["status"] for job in jobs.values())
        assert outcomes.keys() <= {"succeeded", "job_cut_off"}, outcomes
        return {"datasets": len(datasets), "versions": len(versions), "jobs": outcomes}

    def _all(self, path: str) -> list[dict[str, Any]]:
        items: list[dict[str, Any]] = []
        while page := self._ask("GET", path, params={"offset": len(items)})["items"]:
            items += page
        return items

    def _ask(self, method: str, path: str, **request: Any) -> Any:
        return self.client.request(method, f"/v1/{path}", **request).raise_for_status().json()


def kill_at_random(launch: Callable[..., Process], kills: int, seed: int = 0) -> dict[str, Any]:
    chance = random.Random(seed)
    api, workers = launch("serve", "--no-worker"), [launch("worker", worker_timeout_s=1)]
    user = User(api.url)
    user.take_turn()
    wait_for_job(user.client, user.jobs[0])
    victims = chance.choices(["api", "worker", "child"], k=kills)
    for victim in victims:
        # Only once jobs flow again, or most kills would hit a process that is importing.
        before = user.count("succeeded")
        user.take_turn()
        try:
            wait_for(lambda n=before: user.count("succeeded") > n, 900, 0.1)
        except TimeoutError as error:
            raise AssertionError(f"Jobs stick. The worker's log:\n{workers[-1].output}") from error
        with ThreadPoolExecutor(1) as pool:
            working = pool.submit(user.work, stopped := threading.Event())
            time.sleep(chance.uniform(0.05, 0.5))
            target = api if victim == "api" else workers[-1]
            pid = wait_for(target.children)[0] if victim == "child" else target.popen.pid
            os.kill(pid, signal.SIGKILL)
            stopped.set()
            working.result()
        if victim == "api":
            api.stop()
            api = launch("serve", "--no-worker", "--port", str(user.client.base_url.port))
            api.client.get("/health")
        elif victim == "worker":
            workers.append(launch("worker", worker_timeout_s=1))
    logs = "".join(worker.output for worker in workers)
    cut_off = {"taken_over": logs.count("Taking over"), "run_again": logs.count('"attempt"')}
    return {"kills": Counter(victims), "tasks": cut_off, **user.audit()}
