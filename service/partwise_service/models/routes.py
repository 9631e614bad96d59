from typing import Annotated

from fastapi import APIRouter, Form, Response

from partwise.limits import MAX_BUNDLE_BYTES
from partwise.model import load_model
from partwise_service.access import Policy
from partwise_service.blobs import Blob, read_blob
from partwise_service.context import FREES_SPACE, ServiceDep
from partwise_service.jobs.schemas import Job
from partwise_service.jobs.store import cancel_training
from partwise_service.memory import release_memory
from partwise_service.models import store
from partwise_service.models.schemas import (
    BundleUpload,
    ModelDetail,
    ModelSummary,
    Pin,
    TrainingLabels,
    TrainRequest,
    Version,
    VersionSummary,
)
from partwise_service.models.training import request_training
from partwise_service.problems import documented
from partwise_service.schemas import (
    EACH_FIELD_ONCE,
    Name,
    Number,
    Page,
    PagingQuery,
    attachment,
    file_reply,
)

router = APIRouter(prefix="/v1/models", tags=["models"], responses=documented(404))

_BUNDLE = "application/octet-stream"


@router.post("", status_code=202)
def train_model(service: ServiceDep, request: TrainRequest) -> Job:
    """Queue a training on the dataset's labels as they are now. Poll the job until it ends."""
    options = request.train_options()
    job = request_training(service.queue, request.name, request.dataset, options)
    return Job.model_validate(job)


@router.get("")
def list_models(service: ServiceDep, paging: PagingQuery) -> Page[ModelSummary]:
    """By name, each with the version that it serves."""
    with service.database.read() as connection:
        return paging.fetch(connection, store.select_models(), ModelSummary.model_validate)


@router.get("/{name}")
def get_model(service: ServiceDep, name: Name) -> ModelDetail:
    """The version that a name serves, with its quality report."""
    with service.database.read() as connection:
        return ModelDetail.model_validate(store.get_model(connection, name))


@router.delete("/{name}", status_code=204, dependencies=FREES_SPACE)
def delete_model(service: ServiceDep, name: Name) -> None:
    """Delete every version, and cancel its trainings. Running requests and batches finish."""
    with service.changing_models() as connection:
        store.delete_model(connection, name)
        cancel_training(connection, name)


@router.put("/{name}/pin")
def pin_version(service: ServiceDep, name: Name, pin: Pin) -> ModelDetail:
    """Serve this version, whatever is trained later. To roll back, pin an older one."""
    with service.changing_models() as connection:
        store.pin(connection, name, pin.version)
        return ModelDetail.model_validate(store.get_model(connection, name))


@router.delete("/{name}/pin")
def unpin_version(service: ServiceDep, name: Name) -> ModelDetail:
    """Serve the newest version again."""
    with service.changing_models() as connection:
        store.pin(connection, name, None)
        return ModelDetail.model_validate(store.get_model(connection, name))


@router.get("/{name}/versions")
def list_versions(service: ServiceDep, name: Name, paging: PagingQuery) -> Page[VersionSummary]:
    """Newest first."""
    with service.database.read() as connection:
        store.get_model(connection, name)
        return paging.fetch(connection, store.select_versions(name), VersionSummary.model_validate)


@router.post(
    "/{name}/versions", status_code=201, responses=documented(507), dependencies=EACH_FIELD_ONCE
)
@Policy(lane="upload", max_bytes=MAX_BUNDLE_BYTES)
def upload_bundle(
    service: ServiceDep,
    name: Name,
    form: Annotated[BundleUpload, Form(media_type="multipart/form-data")],
) -> Version:
    """Check a bundle, and store it as the name's next version. The name may be new."""
    bundle = Blob.of(form.file.file.read())
    new = store.NewVersion(load_model(bundle.content), bundle)
    with service.changing_models() as connection:
        number = store.add_version(connection, name, new)
        version = Version.model_validate(store.get_version(connection, name, number))
    del bundle, new
    release_memory()
    return version


@router.get("/{name}/versions/{version}")
def get_version(service: ServiceDep, name: Name, version: Number) -> Version:
    """One version, with its options and quality report."""
    with service.database.read() as connection:
        return Version.model_validate(store.get_version(connection, name, version))


@router.delete(
    "/{name}/versions/{version}",
    status_code=204,
    responses=documented(409),
    dependencies=FREES_SPACE,
)
def delete_version(service: ServiceDep, name: Name, version: Number) -> None:
    """Delete a version that is not pinned. A model goes with its last version."""
    with service.changing_models() as connection:
        store.delete_version(connection, name, version)


@router.get("/{name}/versions/{version}/labels")
def get_training_labels(service: ServiceDep, name: Name, version: Number) -> TrainingLabels:
    """The labels that a version was trained on, even if the dataset has changed or gone."""
    with service.database.read() as connection:
        return TrainingLabels.model_validate(store.get_training_labels(connection, name, version))


@router.get(
    "/{name}/versions/{version}/bundle", response_class=Response, responses=file_reply(_BUNDLE)
)
def download_bundle(service: ServiceDep, name: Name, version: Number) -> Response:
    """The file that `partwise.load_model`, `partwise detect` and another service can open."""
    with service.database.read() as connection:
        sha256 = store.get_version(connection, name, version).sha256
    headers = attachment(f"{name}-{version}.safetensors")
    return Response(read_blob(service.database, sha256), headers=headers, media_type=_BUNDLE)
