from anyio import from_thread
from fastapi import APIRouter, Request

from partwise.recognisers.base import Checkpoint
from partwise_service.assist import judging, store
from partwise_service.assist.schemas import Assist, Proposal, QueuedPhoto, Review
from partwise_service.assist.work import request_assist
from partwise_service.blobs import read_blob
from partwise_service.context import FREES_SPACE, ServiceDep
from partwise_service.datasets.store import get_dataset, get_photo
from partwise_service.problems import documented
from partwise_service.schemas import Name, Number, Page, PagingQuery

router = APIRouter(prefix="/v1/datasets/{name}/assist", tags=["assist"], responses=documented(404))


@router.post("", status_code=202)
def update_assist(service: ServiceDep, name: Name) -> Assist:
    """Bring the dataset's scratch model up to date with its labels, in the background.

    Call it after each photo that you label. It queues nothing while a job is under way, or if the
    dataset is unchanged.
    """
    return request_assist(service.queue, name)


@router.get("")
def get_assist(service: ServiceDep, name: Name) -> Assist:
    """Whether there is a scratch model, and how its training is going."""
    with service.database.read() as connection:
        return store.describe(connection, get_dataset(connection, name))


@router.delete("", status_code=204, dependencies=FREES_SPACE)
def delete_assist(service: ServiceDep, name: Name) -> None:
    """Delete the scratch model, and stop its job. Labels stay."""
    with service.database.write() as connection:
        store.delete_assistant(connection, get_dataset(connection, name).id)


@router.get("/proposals/{photo_id}")
def propose_labels(request: Request, service: ServiceDep, name: Name, photo_id: Number) -> Proposal:
    """Labels for a photo, from its video's tracks or else the scratch model.

    They train nothing until they are accepted.
    """
    with service.database.read() as connection:
        dataset = get_dataset(connection, name)
        photo = get_photo(connection, dataset, photo_id)
        if tracked := store.get_proposal(connection, dataset, photo.id):
            return Proposal(model=None, revision=photo.revision, **tracked._asdict())
        scratch = store.get_scratch_model(connection, dataset)

    def propose(checkpoint: Checkpoint) -> Proposal:
        model = service.scratch_models.load(scratch.sha256)
        content = read_blob(service.database, photo.sha256)
        found = model.detect(
            content, min_confidence=judging.LEAST_CONFIDENCE, checkpoint=checkpoint
        )
        objects = judging.proposed_objects(model, found)
        return Proposal(
            model=scratch,
            labels=[judging.to_label(model, item) for item in objects],
            confidences=[item.confidence for item in objects],
            revision=photo.revision,
            classes_revision=dataset.classes_revision,
        )

    return from_thread.run(service.proposer.run, request, propose)


@router.get("/queue")
def list_photos_to_label(service: ServiceDep, name: Name, paging: PagingQuery) -> Page[QueuedPhoto]:
    """The unlabelled photos, first those that the scratch model is least sure of."""
    with service.database.read() as connection:
        query = store.select_queue(get_dataset(connection, name).id)
        return paging.fetch(connection, query, QueuedPhoto.model_validate)


@router.get("/reviews")
def list_labels_to_review(service: ServiceDep, name: Name, paging: PagingQuery) -> Page[Review]:
    """The photos whose labels the held-out pass disagrees with, the most suspect first."""
    with service.database.read() as connection:
        reviews = store.list_reviews(connection, get_dataset(connection, name))
    items = reviews[paging.offset :][: paging.limit]
    return Page(items=items, total=len(reviews), offset=paging.offset, limit=paging.limit)


@router.delete("/reviews/{photo_id}", status_code=204)
def confirm_labels(service: ServiceDep, name: Name, photo_id: Number) -> None:
    """Say that a photo's labels are right. They are not offered again unless they change."""
    with service.database.write() as connection:
        store.confirm_labels(connection, get_dataset(connection, name), photo_id)
