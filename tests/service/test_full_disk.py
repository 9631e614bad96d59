"""A service on SQLite whose data and temporary folders are on a small disk that really fills."""

import base64
import errno
import io
import lzma
import shutil
import signal
import subprocess
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from benchmarks.servers import PARTWISE, Process, quick_dataset, zipped
from PIL import Image

from partwise.limits import MIB

DISK_MIB = 80


class Disk:
    """A tmpfs in a mount namespace of its own, which needs no privilege."""

    def __init__(self, folder, stack):
        self._folder, self._stack, self._mount = folder, stack, folder / "disk"
        self._mount.mkdir()
        script = f'mount -t tmpfs -o size={DISK_MIB}m none "$0" && echo && read line'
        command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, self._mount]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        holder = shutil.which("unshare") and stack.enter_context(subprocess.Popen(command, **pipes))
        if not holder or not holder.stdout.readline():
            pytest.skip("needs Linux's user namespaces, to mount a small disk")
        self._pid, self.path = holder.pid, Path(f"/proc/{holder.pid}/root{self._mount}")

    def serve(self):
        enter = ["nsenter", f"--target={self._pid}", "--user", "--mount", "--preserve-credentials"]
        command = [*enter, "env", f"TMPDIR={self._mount}", PARTWISE, "serve", "--port", "0"]
        server = Process([*command, "--no-worker"], self._folder, data_dir=self._mount)
        self._stack.callback(server.stop)
        return server

    def fill(self):
        """Take every byte that is left, as another program would."""
        with (self.path / "other").open("ab", buffering=0) as file, pytest.raises(OSError) as error:
            while True:
                file.write(bytes(MIB))
        assert error.value.errno == errno.ENOSPC


@pytest.fixture
def disk(tmp_path):
    with ExitStack() as stack:
        yield Disk(tmp_path, stack)


def upload(server, name, mib):
    """A dataset of eight photos that no other has."""
    dataset, rng = quick_dataset(), np.random.default_rng(list(name.encode()))
    photos = tuple(
        replace(photo, read=partial(bytes, photo.read() + rng.bytes(mib * MIB // 8)))
        for photo in dataset.photos
    )
    archive = zipped(replace(dataset, photos=photos))
    return server.client.post("/v1/datasets", data={"name": name}, files={"file": archive})


@pytest.mark.parametrize("first_release", [False, True])
def test_deleting_a_dataset_makes_room_for_the_next(disk, refused, first_release):
    if first_release:
        stored = Path(__file__).with_name("stored") / "database-0001.sqlite.xz"
        (disk.path / "partwise.sqlite").write_bytes(lzma.decompress(stored.read_bytes()))
    server, count = disk.serve(), 0
    while (reply := upload(server, f"d{count}", 6)).is_success:
        count += 1
    assert count >= 6
    refused(reply, 507, "storage_full", "deleting datasets")

    # With not a byte left, and again after a restart, a deletion frees more than an upload needs.
    for restart, names in ((False, ("d0", "d1", "d2")), (True, ("d3", "d4", "d5"))):
        if restart:
            server.stop(signal.SIGTERM)
        disk.fill()
        server = disk.serve() if restart else server
        refused(upload(server, "new", 6), 507, "storage_full")
        for name in names:
            assert server.client.delete(f"/v1/datasets/{name}").status_code == 204
        assert upload(server, names[0], 3).status_code == 201
    assert server.client.get("/v1/datasets/d0/export").is_success


def test_detection_needs_no_disk(disk, quick_bundles):
    server = disk.serve()
    server.client.post("/v1/models/m/versions", files={"file": quick_bundles[0]})
    upload(server, "spooled", 2)  # from now on, Python keeps to this temporary folder
    disk.fill()
    Image.new("RGB", (1500, 1500)).save(bmp := io.BytesIO(), "BMP")
    photo, post = bmp.getvalue(), server.client.post
    image = {"type": "base64", "value": base64.b64encode(photo).decode()}
    replies = [
        post("/v1/models/m/classify", content=photo),
        post("/v1/models/m/classify", content=iter([photo])),  # of no declared length
        post("/v1/models/m/classify", files={"image": photo}),
        post("/roboflow/infer/classification", json={"model_id": "m", "image": image}),
    ]
    assert [reply.status_code for reply in replies] == [200] * 4
