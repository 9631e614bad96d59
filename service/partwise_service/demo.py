"""`serve --demo`: a dataset and a model to try, made the way a user's are."""

import shlex
import subprocess
import sys
import time
from contextlib import suppress

from partwise.data.demo import demo_dataset, demo_scene
from partwise.errors import PartwiseError
from partwise.options import TrainOptions
from partwise_service.database import Row
from partwise_service.datasets.staging import store_dataset
from partwise_service.datasets.store import check_name_is_free
from partwise_service.errors import NameTakenError, NotFoundError
from partwise_service.jobs import store as jobs
from partwise_service.jobs.queue import JobQueue
from partwise_service.models.store import get_model
from partwise_service.models.training import request_training
from partwise_service.settings import Settings

NAME = "demo"


def show_demo(settings: Settings, queue: JobQueue, url: str) -> None:
    """Make whatever is missing, and print a request that works. Never replaces a user's own."""
    try:
        _add_dataset(queue)
        _add_model(queue)
    except PartwiseError as error:
        print(f"The demo could not be made. {error}", file=sys.stderr, flush=True)
        return
    photo = settings.data_dir.absolute() / "demo.jpg"
    photo.parent.mkdir(parents=True, exist_ok=True)
    photo.write_bytes(demo_scene(1).read())
    key = ' -H "Authorization: Bearer $PARTWISE_API_KEY"' if settings.api_key else ""
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    arguments = join(["-F", f"image=@{photo}", f"{url}/v1/models/{NAME}/detect"])
    print(f"The demo is ready. Try:\n\n    curl{key} {arguments}\n", flush=True)


def _add_dataset(queue: JobQueue) -> None:
    with suppress(NameTakenError):
        with queue.database.read() as connection:
            check_name_is_free(connection, NAME)
        store_dataset(queue.database, NAME, demo_dataset())


def _add_model(queue: JobQueue) -> None:
    with queue.database.read() as connection:
        with suppress(NotFoundError):
            get_model(connection, NAME)
            return
        begun = jobs.select_jobs(kind="train", model=NAME).where(jobs.UNFINISHED)
        job: Row | None = connection.execute(begun).first()  # by a start that was cut off
    job = job or request_training(queue, NAME, NAME, TrainOptions())
    print("Training the demo's model, which takes some seconds...", flush=True)
    while job.finished_at is None:
        time.sleep(0.1)
        with queue.database.read() as connection:
            job = jobs.get_job(connection, job.id)
    if job.status != "succeeded":
        raise PartwiseError(job.error or "Its training was cancelled.")
