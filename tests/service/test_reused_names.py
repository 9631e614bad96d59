"""A dataset that takes a deleted one's name inherits nothing of it."""

from benchmarks.servers import QUICK

from partwise_service.jobs.store import get_job
from partwise_service.models.training import run_training


def test_jobs_and_versions_stay_with_the_deleted_dataset(client, quick_zip):
    database = client.app.state.service.database

    def create():
        client.post("/v1/datasets", data={"name": "mugs"}, files={"file": quick_zip})

    def ask(model):
        return client.post("/v1/models", json={"name": model, "dataset": "mugs", **QUICK}).json()

    def finish(job):
        with database.read() as connection:
            row = get_job(connection, job["id"])
        run_training(database, row)

    def state():
        jobs = client.get("/v1/jobs", params={"dataset": "mugs"}).json()["items"]
        models = client.get("/v1/models").json()["items"]
        return [job["model"] for job in jobs], {m["name"]: m["dataset_exists"] for m in models}

    create()
    finish(early := ask("early"))
    late = ask("late")
    assert state() == (["late", "early"], {"early": True})
    client.delete("/v1/datasets/mugs")
    assert state() == (["late", "early"], {"early": False})
    create()
    finish(late)
    finish(ask("new"))
    assert state() == (["new"], {"early": False, "late": False, "new": True})
    client.delete(f"/v1/jobs/{early['id']}")
    version = client.get("/v1/models/early/versions/1").json()
    assert (version["dataset"], version["dataset_exists"]) == ("mugs", False)
