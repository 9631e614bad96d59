"""Measures the service under load and under faults. It talks only to servers that it starts on
loopback, and stops by itself. Linux only.

    python -m benchmarks.service_load                       # everything, on SQLite
    python -m benchmarks.service_load faults --database postgres
    python -m benchmarks.service_load busy --options '{"basis": "auto"}'

Postgres needs PARTWISE_TEST_POSTGRES_URL, which .ci/postgres prints.
"""

import argparse
import itertools
import json
import os
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from benchmarks.libraries import libraries, timed_ms
from benchmarks.servers import Process, fresh_database, launcher, wait_for, wait_for_job, zipped
from benchmarks.service_faults import kill_at_random

import partwise
from partwise.data import export_dataset
from partwise.data.demo import demo_dataset, demo_scene
from partwise.threads import core_count

Figures = dict[str, Any]

DETECT = "/v1/models/valves/detect"
CLIENTS = 8


@dataclass
class Bench:
    """One measurement's own database and processes, and the model that all of them use."""

    launch: Callable[..., Process]
    folder: Path
    bundle: bytes
    kills: int

    @cached_property
    def photos(self) -> list[bytes]:
        return [demo_scene(seed, objects=1, classes=["valve"]).read() for seed in range(16)]

    def serve(self, *flags: str) -> Process:
        """A server that has the model loaded and, if it has a worker, has come to rest."""
        server = self.launch("serve", *flags)
        reply = server.client.post("/v1/models/valves/versions", files={"file": self.bundle})
        reply.raise_for_status()
        server.client.post(DETECT, content=self.photos[0]).raise_for_status()
        if "--no-worker" not in flags:
            wait_until_idle(server)
        return server


class Caller:
    """A light client, since the clients share their cores with the server."""

    def __init__(self, server: Process) -> None:
        self._socket = socket.create_connection(("127.0.0.1", int(server.url.rpartition(":")[2])))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._replies = self._socket.makefile("rb")

    def __call__(self, path: str, body: bytes = b"", kind: str = "image/jpeg") -> int:
        head = f"{'POST' if body else 'GET'} {path} HTTP/1.1\r\nHost: localhost\r\n"
        head += f"Content-Type: {kind}\r\nContent-Length: {len(body)}\r\n\r\n"
        self._socket.sendall(head.encode() + body)
        status, length = int(self._replies.readline().split()[1]), 0
        while line := self._replies.readline().strip():
            if line.startswith(b"content-length:"):
                length = int(line.split()[1])
        self._replies.read(length)
        return status

    def ms(self, path: str, body: bytes = b"", kind: str = "image/jpeg") -> float:
        started = time.perf_counter()
        status = self(path, body, kind)
        assert status == 200, f"{path} gave {status}"
        return 1000 * (time.perf_counter() - started)

    def close(self) -> None:
        self._replies.close()
        self._socket.close()


def wait_until_idle(process: Process) -> None:
    """Until the worker's child process has finished its imports."""
    process.wait_for_output("The worker is ready")
    [child] = process.children()

    def ticks() -> list[str]:
        return Path(f"/proc/{child}/stat").read_text().split()[13:15]

    def is_idle() -> bool:
        before = ticks()
        time.sleep(0.3)
        return ticks() == before

    wait_for(is_idle)


def start(bench: Bench) -> Figures:
    """From starting the command to the first reply of a stored model."""
    bench.serve("--no-worker").stop()
    seconds = []
    for again in (True, True, False):
        started = time.perf_counter()
        server = bench.launch("serve")
        with closing(Caller(server)) as call:
            call.ms(DETECT, bench.photos[0])
        seconds.append(time.perf_counter() - started)
        if again:
            server.stop()
    server.wait_for_output("The worker is ready")
    for photo in bench.photos:
        server.client.post(DETECT, content=photo).raise_for_status()
    return {"first_detection_s": statistics.median(seconds), "peak_mb": server.memory_mb("VmHWM")}


def overhead(bench: Bench) -> Figures:
    """What HTTP adds to the library's call: the median difference, photo by photo."""
    model, library, raw, form = partwise.load_model(bench.bundle), [], [], []
    head = b'--x\r\nContent-Disposition: form-data; name="image"; filename="a.jpg"\r\n\r\n'
    as_form = "multipart/form-data; boundary=x"
    with closing(Caller(bench.serve())) as call:
        for photo in bench.photos * 2:
            # Thrice in a row each, so that neither side's caches are colder.
            library.append(min(_ms(partial(model.detect, photo)) for _ in range(3)))
            raw.append(min(call.ms(DETECT, photo) for _ in range(3)) - library[-1])
            body = head + photo + b"\r\n--x--\r\n"
            form.append(min(call.ms(DETECT, body, as_form) for _ in range(3)) - library[-1])
    medians = map(statistics.median, (library, raw, form))
    return dict(zip(("library_ms", "raw_adds_ms", "multipart_adds_ms"), medians, strict=True))


def throughput(bench: Bench, seconds: float = 1.5, rounds: int = 4) -> Figures:
    """Eight clients, against the library in one process, and in a one-thread process a core."""
    server, cores = bench.serve(), core_count()

    def over_http(_: int) -> list[float]:
        with closing(Caller(server)) as call:
            return timed_ms(partial(call.ms, DETECT), bench.photos, seconds)

    def per_s(runs: list[list[float]]) -> float:
        return sum(1000 / statistics.mean(times) for times in runs)

    with (
        libraries(1, cores, bench.bundle, bench.photos) as one_library,
        libraries(cores, 1, bench.bundle, bench.photos) as each_core,
        ThreadPoolExecutor(CLIENTS) as clients,
    ):
        # In turns, so that a drift in the machine's speed touches all three alike.
        runs = [
            (one_library(seconds), each_core(seconds), [*clients.map(over_http, range(CLIENTS))])
            for _ in range(rounds)
        ]
    one, each, served = (statistics.mean(map(per_s, turns)) for turns in zip(*runs, strict=True))
    times = [ms for run in runs for client in run[2] for ms in client]
    return {
        "library_per_s": {"one_process": one, "a_process_a_core": each},
        "service_per_s": served,
        "share": served / max(one, each),
        "p99_over_median": statistics.quantiles(times, n=100)[-1] / statistics.median(times),
        "peak_mb": server.memory_mb("VmHWM"),
    }


def busy(bench: Bench, seconds: float = 2) -> Figures:
    """One client's detections on an idle machine, and beside one process that never rests."""
    with closing(Caller(bench.serve("--no-worker"))) as call:
        measure = partial(timed_ms, partial(call.ms, DETECT), bench.photos, seconds)
        idle = measure()
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as other:
            try:
                beside = measure()
            finally:
                other.kill()
    idle_ms, busy_ms = statistics.mean(idle), statistics.mean(beside)
    return {"idle_ms": idle_ms, "busy_ms": busy_ms, "times_slower": busy_ms / idle_ms}


def training(bench: Bench) -> Figures:
    """One client detects without a pause, and another asks for /health, while a model trains."""
    server, health = bench.serve(), []
    archive = zipped(demo_dataset(20, classes=["valve"]))
    server.client.post("/v1/datasets", data={"name": "valves"}, files={"file": archive})

    def watch(job: dict[str, Any]) -> None:
        with closing(Caller(server)) as probe:
            while not server.client.get(f"/v1/jobs/{job['id']}").json()["finished_at"]:
                for _ in range(10):
                    health.append(probe.ms("/health"))
                    time.sleep(0.05)

    with closing(Caller(server)) as call, ThreadPoolExecutor(1) as pool:
        idle = statistics.median(call.ms(DETECT, photo) for photo in bench.photos * 6)
        job = server.client.post("/v1/models", json={"name": "new", "dataset": "valves"}).json()
        watching = pool.submit(watch, job)
        photos = itertools.takewhile(lambda _: not watching.done(), itertools.cycle(bench.photos))
        busy = statistics.median(call.ms(DETECT, photo) for photo in photos)
    job = wait_for_job(server.client, job)
    assert job["status"] == "succeeded", job["error"]
    return {
        "idle_ms": idle,
        "training_ms": busy,
        "ratio": busy / idle,
        "slowest_health_ms": max(health),
        "training_s": _duration_s(job),
    }


def soak(bench: Bench, requests: int = 20_000, models: int = 20) -> Figures:
    """Many requests over many models, on small photos of several sizes, most of them empty."""
    server, model = bench.launch("serve", threads=1), partwise.load_model(bench.bundle)
    for n in range(models):  # equal bundles would share one place in the cache
        distinct = replace(model, report=replace(model.report, warnings=(str(n),)))
        server.client.post(f"/v1/models/m{n}/versions", files={"file": distinct.to_bytes()})
    photos = [
        demo_scene(n, size=(128 + 8 * n, 128), objects=0, clutter=0).read() for n in range(10)
    ]
    photos.append(demo_scene(1, size=(224, 224), objects=1, classes=["valve"]).read())

    def send(numbers: range) -> Counter[int]:
        with closing(Caller(server)) as call:
            path = "/v1/models/m{}/detect?object_size=120,200"
            return Counter(call(path.format(n % models), photos[n % 11]) for n in numbers)

    statuses, memory = Counter[int](), []
    for part in (range(requests // 10), range(requests // 10, requests)):
        with ThreadPoolExecutor(4) as pool:
            statuses += sum(pool.map(send, (part[n::4] for n in range(4))), Counter())
        memory.append(server.memory_mb())
    return {"statuses": statuses, "memory_mb": memory, "growth": memory[1] / memory[0] - 1}


def batch(bench: Bench, photos: int = 1536) -> Figures:
    """One job, with one worker on one core, and then with a second on another."""
    client, archive = bench.serve("--no-worker").client, bench.folder / "photos.zip"
    with zipfile.ZipFile(archive, "w") as file:
        for n, photo in zip(range(photos), itertools.cycle(bench.photos)):
            file.writestr(f"{n}.jpg", photo)
    client.post("/v1/datasets", data={"name": "many"}, files={"file": archive.read_bytes()})
    cores, seconds = os.sched_getaffinity(0), []
    for core in sorted(cores)[:2]:
        os.sched_setaffinity(0, {core})  # which the worker inherits
        worker = bench.launch("worker")
        os.sched_setaffinity(0, cores)
        wait_until_idle(worker)
        job = client.post("/v1/models/valves/batch", json={"dataset": "many"}).json()
        while not job["finished_at"]:
            time.sleep(0.5)
            job = client.get(f"/v1/jobs/{job['id']}").json()
        assert job["status"] == "succeeded", job["error"]
        seconds.append(_duration_s(job))
    return {"photos": photos, "seconds": seconds, "speed_up": seconds[0] / seconds[1]}


def dataset(bench: Bench, photos: int = 10_000) -> Figures:
    """Upload a large labelled dataset, then page through it."""
    few, archive = demo_dataset(16), bench.folder / "large.zip"

    def copies() -> Iterator[Any]:
        for n, photo in zip(range(photos), itertools.cycle(few.photos)):
            # Bytes after a JPEG's end make it another file, which is stored apart.
            read = partial(lambda photo, n: photo.read() + b"%d" % n, photo, n)
            yield replace(photo, name=f"{n}.jpg", read=read)

    export_dataset(replace(few, photos=tuple(copies())), "coco", archive)
    server = bench.launch("serve")
    wait_until_idle(server)
    started = time.perf_counter()
    with archive.open("rb") as file:
        reply = server.client.post("/v1/datasets", data={"name": "large"}, files={"file": file})
    seconds = time.perf_counter() - started
    assert reply.json()["images"] == photos, reply.text
    pages = [f"/v1/datasets/large/photos?offset={n}" for n in range(0, photos, 199)]
    pages += ["/v1/datasets", "/v1/datasets/large/photos?labelled=false"]
    with closing(Caller(server)) as call:
        slowest = max(map(call.ms, pages))
        largest = call.ms(f"/v1/datasets/large/photos?offset={photos - 500}&limit=500")
    return {
        "zip_mb": archive.stat().st_size / 1e6,
        "upload_s": seconds,
        "peak_mb": server.memory_mb("VmHWM"),
        "slowest_page_ms": slowest,
        "last_page_of_500_ms": largest,
    }


def takeover(bench: Bench) -> Figures:
    """From killing a worker in a job until a peer has finished that job, with default settings."""
    server = bench.serve("--no-worker")
    with zipfile.ZipFile(archive := bench.folder / "one.zip", "w") as file:
        file.writestr("one.jpg", bench.photos[0])
    doomed = bench.launch("worker")
    with doomed.child_frozen():
        files = {"file": archive.read_bytes()}
        job = server.client.post("/v1/models/valves/batch/zip", files=files).json()
        wait_for(lambda: server.client.get(f"/v1/jobs/{job['id']}").json()["started_at"])
        wait_until_idle(bench.launch("worker"))
        doomed.stop()
    started = time.perf_counter()
    assert wait_for_job(server.client, job)["status"] == "succeeded"
    return {"seconds": time.perf_counter() - started}


def replicas(bench: Bench) -> Figures:
    """From a pin on one replica until another serves that version."""
    first, second = bench.serve("--no-worker").client, bench.serve("--no-worker").client
    seconds = []
    for version in (1, 2) * 4:
        first.put("/v1/models/valves/pin", json={"version": version}).raise_for_status()
        started = time.perf_counter()
        while second.post(DETECT, content=bench.photos[0]).json()["model"]["version"] != version:
            assert time.perf_counter() < started + 60
        seconds.append(time.perf_counter() - started)
    return {"slowest_s": max(seconds)}


def faults(bench: Bench) -> Figures:
    return kill_at_random(bench.launch, bench.kills)


MEASUREMENTS: dict[str, Callable[[Bench], Figures]] = {
    each.__name__: each
    for each in (
        *(start, overhead, throughput, busy, training, batch, dataset),
        *(replicas, takeover, soak, faults),
    )
}


def _ms(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - started)


def _duration_s(job: dict[str, Any]) -> float:
    began, ended = (datetime.fromisoformat(job[key]) for key in ("created_at", "finished_at"))
    return (ended - began).total_seconds()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(MEASUREMENTS))
    parser.add_argument("--database", choices=["sqlite", "postgres"], default="sqlite")
    parser.add_argument("--bundle", type=Path, help="where to keep the model between runs")
    parser.add_argument("--options", type=json.loads, default={}, help="for its training, as JSON")
    parser.add_argument("--kills", type=int, default=50)
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that its servers end with it
    if unknown := set(arguments.names) - MEASUREMENTS.keys():
        parser.error(f"there is no measurement {unknown.pop()!r}")
    if arguments.bundle and arguments.bundle.exists():
        bundle = arguments.bundle.read_bytes()
    else:
        bundle = partwise.train(demo_dataset(20, classes=["valve"]), **arguments.options).to_bytes()
        if arguments.bundle:
            arguments.bundle.write_bytes(bundle)
    for name in arguments.names or MEASUREMENTS:
        with (
            tempfile.TemporaryDirectory() as folder,
            fresh_database(arguments.database, Path(folder)) as url,
            launcher(Path(folder), database_url=url) as launch,
        ):
            figures = MEASUREMENTS[name](Bench(launch, Path(folder), bundle, arguments.kills))
        rounded = json.loads(json.dumps(figures), parse_float=lambda text: round(float(text), 3))
        print(name, json.dumps(rounded), flush=True)


if __name__ == "__main__":
    main()
