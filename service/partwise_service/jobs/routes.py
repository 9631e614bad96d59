from fastapi import APIRouter

from partwise_service.context import FREES_SPACE, ServiceDep
from partwise_service.jobs import store
from partwise_service.jobs.schemas import Job, JobKind, JobSummary, Status
from partwise_service.problems import documented
from partwise_service.schemas import Name, Page, PagingQuery

router = APIRouter(prefix="/v1/jobs", tags=["jobs"], responses=documented(404))


@router.get("")
def list_jobs(
    service: ServiceDep,
    paging: PagingQuery,
    status: Status | None = None,
    kind: JobKind | None = None,
    model: Name | None = None,
    dataset: Name | None = None,
) -> Page[JobSummary]:
    """Newest first."""
    query = store.select_jobs(status=status, kind=kind, model=model, dataset=dataset)
    with service.database.read() as connection:
        return paging.fetch(connection, query, JobSummary.model_validate)


@router.get("/{job_id}")
def get_job(service: ServiceDep, job_id: str) -> Job:
    """A job's status, stage and progress."""
    with service.database.read() as connection:
        job = Job.model_validate(store.get_job(connection, job_id))
    if job.version and not service.catalogue.find(job.model, job.version):
        service.catalogue.refresh()  # whoever hears of a new version here can use it here at once
    return job


@router.post("/{job_id}/cancel", responses=documented(409))
def cancel_job(service: ServiceDep, job_id: str) -> Job:
    """Stop a job that is queued or running. A batch keeps the results that it has."""
    with service.database.write() as connection:
        store.cancel_job(connection, job_id)
        return Job.model_validate(store.get_job(connection, job_id))


@router.delete("/{job_id}", status_code=204, dependencies=FREES_SPACE)
def delete_job(service: ServiceDep, job_id: str) -> None:
    """Forget a job and its results, and stop it if it runs. A version that it made stays."""
    with service.database.write() as connection:
        store.delete_job(connection, job_id)
