"""Real partwise processes and throwaway databases on loopback, for benchmarks and tests."""

import io
import os
import re
import signal
import socket
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import httpx
import psycopg
import sqlalchemy as sa

from partwise.data import Dataset, export_dataset
from partwise.data.demo import DEMO_CLASSES, demo_scene

T = TypeVar("T")

PARTWISE = str(Path(sys.executable).with_name("partwise"))
# Any database of a server on which the user may create others. `.ci/postgres` prints one.
POSTGRES_URL = os.environ.get("PARTWISE_TEST_POSTGRES_URL")
QUICK = {"kind": "categoriser", "basis": "colour"}


def wait_for(check: Callable[[], T | None], timeout_s: float = 120, every_s: float = 0.05) -> T:
    """The first true answer of `check`."""
    deadline = time.monotonic() + timeout_s
    while not (answer := check()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {timeout_s} s in vain for {check}.")
        time.sleep(every_s)
    return answer


def wait_for_job(client: Any, job: dict[str, Any], timeout_s: float = 300) -> dict[str, Any]:
    """The job, once it has ended."""

    def ended() -> dict[str, Any] | None:
        now = client.get(f"/v1/jobs/{job['id']}").raise_for_status().json()
        return now if now["finished_at"] else None

    return wait_for(ended, timeout_s)


def zipped(dataset: Dataset) -> bytes:
    export_dataset(dataset, "coco", archive := io.BytesIO())
    return archive.getvalue()


def quick_dataset() -> Dataset:
    """Small photos on which `QUICK` trains in a moment, for where only the job matters."""
    photos = (
        demo_scene(seed, size=(224, 224), objects=1, classes=[DEMO_CLASSES[seed % 2].name])
        for seed in range(8)
    )
    return Dataset(DEMO_CLASSES, tuple(photos))


def postgres_admin(*statements: str) -> None:
    assert POSTGRES_URL is not None
    with psycopg.connect(POSTGRES_URL, autocommit=True) as connection:
        for statement in statements:
            connection.execute(statement.encode())


@contextmanager
def fresh_database(backend: str, folder: Path, template: str | None = None) -> Iterator[str]:
    """The URL of a new "sqlite" or "postgres" database: empty, or a copy of the URL `template`."""
    name, source = f"partwise_{uuid.uuid4().hex}", template and sa.make_url(template).database
    if backend == "sqlite":
        if source:
            (folder / name).write_bytes(Path(source).read_bytes())
        yield f"sqlite:///{folder / name}"
        return
    postgres_admin(f"CREATE DATABASE {name} TEMPLATE {source or 'template0'}")
    try:
        yield sa.make_url(POSTGRES_URL or "").set(database=name).render_as_string(False)
    finally:
        postgres_admin(f"DROP DATABASE {name} WITH (FORCE)")


def environment(**settings: object) -> dict[str, str]:
    """This process's environment with only the given settings, and where the backbone is."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("PARTWISE_") or name == "PARTWISE_BACKBONE_PATH"
    }
    return kept | {f"PARTWISE_{name.upper()}": str(value) for name, value in settings.items()}


def resident_mb(pid: int, field: str = "VmRSS") -> float:
    """What a process holds now or, with "VmHWM", the most that it has held. Linux only."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) * 1024 / 1e6


class Process:
    """A `partwise` command in the background. Its output goes to a file in `folder`."""

    def __init__(self, command: Sequence[str], folder: Path, **settings: object) -> None:
        self._key = settings.get("api_key")
        self._output = folder / f"{uuid.uuid4().hex[:8]}.log"
        self._client: httpx.Client | None = None
        with self._output.open("wb") as output:
            self.popen = subprocess.Popen(
                command,
                stdout=output,
                stderr=output,
                cwd=folder,
                env=environment(**{"data_dir": folder, **settings}),
            )

    @property
    def output(self) -> str:
        return self._output.read_text()

    def wait_for_output(self, pattern: str) -> re.Match[str]:
        def printed() -> re.Match[str] | None:
            alive, found = self.popen.poll() is None, re.search(pattern, self.output)
            assert alive or found, f"The process ended:\n{self.output}"
            return found

        return wait_for(printed, every_s=0.02)

    @property
    def url(self) -> str:
        """Where `serve` listens. Requests wait there until it has started."""
        return self.wait_for_output(r"partwise is at (\S+)\n")[1]

    @property
    def client(self) -> httpx.Client:
        self._client = self._client or self.new_client()
        return self._client

    def new_client(self) -> httpx.Client:
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=300, trust_env=False)

    def begin_request(self, line: str, length: int) -> tuple[socket.socket, int]:
        """Send only a request's headers. The status is 100 if the server now waits for the body."""
        connection = socket.create_connection(("127.0.0.1", self.client.base_url.port), 300)
        headers = f"Host: localhost\r\nContent-Length: {length}\r\nExpect: 100-continue\r\n"
        connection.sendall(f"{line} HTTP/1.1\r\n{headers}\r\n".encode())
        return connection, int(connection.recv(4096).split()[1])

    def children(self) -> list[int]:
        """The ids of its own child processes."""
        found = subprocess.run(["pgrep", "-P", str(self.popen.pid)], capture_output=True)
        return [int(pid) for pid in found.stdout.split()]

    @contextmanager
    def child_frozen(self) -> Iterator[int]:
        """Stop the worker's child process for a while, so that a job stays running."""
        [child] = wait_for(self.children)
        os.kill(child, signal.SIGSTOP)
        try:
            yield child
        finally:
            with suppress(ProcessLookupError):
                os.kill(child, signal.SIGCONT)

    def memory_mb(self, field: str = "VmRSS") -> float:
        return resident_mb(self.popen.pid, field)

    def stop(self, how: signal.Signals = signal.SIGKILL) -> int:
        """Signal it, and return its exit status."""
        with suppress(ProcessLookupError):
            self.popen.send_signal(how)
        status = self.popen.wait(120)
        if self._client:
            self._client.close()
        return status


@contextmanager
def launcher(folder: Path, **shared: object) -> Iterator[Callable[..., Process]]:
    """Gives `launch("serve", "--no-worker", api_key=...)`, and at the end kills what it started."""
    started: list[Process] = []

    def launch(*arguments: str, **settings: object) -> Process:
        port = ["--port", "0"] if arguments[0] == "serve" and "--port" not in arguments else []
        started.append(Process([PARTWISE, *arguments, *port], folder, **shared | settings))
        return started[-1]

    try:
        yield launch
    finally:
        for process in started:
            process.stop()
