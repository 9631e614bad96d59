"""Writes the stored database and bundle of the current schema and format version.

    python -m tests.service.stored.make

Run it when either changes. Never run it again for one that has been released: those files stand
for what users have.
"""

import lzma
import tempfile
from pathlib import Path

from benchmarks.servers import QUICK, launcher, quick_dataset, wait_for_job, zipped

import partwise
from partwise.bundle import FORMAT_VERSION
from partwise.data.demo import demo_dataset, demo_scene
from partwise_service.migrate import known_revisions

HERE = Path(__file__).parent


def write_database():
    with tempfile.TemporaryDirectory() as folder, launcher(Path(folder)) as launch:
        client, backup = launch("serve").client, Path(folder, "backup")
        archive = zipped(quick_dataset())
        client.post("/v1/datasets", data={"name": "things"}, files={"file": archive})
        for path, fields in (("", {"name": "things", **QUICK}), ("/things/evaluate", {})):
            job = client.post(f"/v1/models{path}", json={"dataset": "things", **fields}).json()
            assert wait_for_job(client, job)["status"] == "succeeded"
        client.put("/v1/models/things/pin", json={"version": 1}).raise_for_status()
        assert launch("backup", str(backup)).popen.wait() == 0
        packed = lzma.compress(backup.read_bytes())
    (HERE / f"database-{known_revisions()[-1]}.sqlite.xz").write_bytes(packed)


def write_bundle():
    photo = HERE / "photo.jpg"
    if not photo.exists():
        photo.write_bytes(demo_scene(3, objects=1, classes=["valve"], cover=0).read())
    # A classical basis, so that the bundle holds no backbone.
    model = partwise.train(demo_dataset(12, classes=["valve"]), basis="gradients")
    model.save(HERE / f"bundle-{FORMAT_VERSION}.safetensors")
    places = "".join(
        f"{part.x:.1f} {part.y:.1f}\n" for part in model.detect(photo).objects[0].parts
    )
    (HERE / f"bundle-{FORMAT_VERSION}.txt").write_text(places)


if __name__ == "__main__":
    write_database()
    write_bundle()
