"""Writes the stored database of the current schema.

    python -m tests.service.stored.make

Run it when the schema changes. Never run it again for one that has been released: those files stand
for what users have.
"""

import lzma
import tempfile
from pathlib import Path

from benchmarks.servers import QUICK, launcher, quick_dataset, wait_for_job, zipped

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


if __name__ == "__main__":
    write_database()
