"""Turns a scratch model's detections into proposals, uncertainties and suspect labels."""

from statistics import fmean

from partwise.evaluation.metrics import Evaluation, PhotoResult
from partwise.model import Model
from partwise.proposals import as_label, hidden_at_times
from partwise.results import Detections, FoundObject
from partwise_service.assist.schemas import LabelIssue
from partwise_service.datasets.labels import to_stored
from partwise_service.datasets.schemas import LabelSchema

# From a few photos, confidences are rough, and a poor proposal costs only a key to discard. So
# where nothing reaches the threshold, the best candidate over this is proposed.
LEAST_CONFIDENCE = 0.05

_LEAST_USUAL_ERROR = 0.01  # of the object's size: no click is surer than this
_SUSPECT_ERRORS = 4.0  # a part that is this many times its usual error away is offered for review


def proposed_objects(model: Model, found: Detections) -> list[FoundObject]:
    sure = [item for item in found.objects if item.confidence >= model.threshold]
    return sure or list(found.objects[:1])


def to_label(model: Model, item: FoundObject) -> LabelSchema:
    """A detected object as a label to propose."""
    [stored] = to_stored([as_label(item, hidden_at_times(model))], model.classes)
    return LabelSchema.model_validate(stored)


def uncertainty(model: Model, found: Detections, share_with_objects: float) -> float:
    """How likely a photo's proposal is to need correcting, from 0 to 1.

    A photo in which nothing is found gets `share_with_objects`: the share of the labelled photos
    that show an object.
    """
    error_chances = [
        1 - item.confidence * fmean([part.confidence for part in item.parts] or [1])
        for item in found.objects
        if item.confidence >= model.threshold
    ]
    under_threshold = [
        item.confidence for item in found.objects if item.confidence < model.threshold
    ]
    return max((error_chances or [share_with_objects]) + under_threshold)


def label_issues(held_out: Evaluation) -> list[tuple[str, LabelIssue]]:
    """`(photo name, issue)` for each photo whose labels look wrong, the most suspect first.

    An error counts against what is usual for its part, since some parts are vague by nature. A
    miss or a false alarm is more often the model's fault, so those come after.
    """
    usual: dict[str | None, float] = {}
    for part in (part for cls in held_out.classes for part in cls.parts):
        usual[part.name] = max(part.error_share or 0, usual.get(part.name, _LEAST_USUAL_ERROR))

    def times_usual(photo: PhotoResult) -> float:
        return photo.worst_error_share / usual.get(photo.worst_part, 1)

    ranked = sorted(held_out.worst_photos, key=times_usual, reverse=True)
    return [
        (photo.name, issue)
        for photo in ranked
        if (issue := _label_issue(photo, misplaced=times_usual(photo) >= _SUSPECT_ERRORS))
    ]


def _label_issue(photo: PhotoResult, *, misplaced: bool) -> LabelIssue | None:
    if misplaced:
        detail = (
            f"'{photo.worst_part}' is {photo.worst_error_share:.0%} of the object's size from "
            "where the model puts it. Look for swapped parts or a slipped click."
        )
        return LabelIssue(reason="misplaced", part=photo.worst_part, detail=detail)
    if photo.missed:
        detail = "The model doesn't find a labelled object. Check its class, box and parts."
        return LabelIssue(reason="missed", part=None, detail=detail)
    if photo.false_alarms:
        detail = "The model finds an object that has no label. Add it, if it is one."
        return LabelIssue(reason="extra", part=None, detail=detail)
    return None
