"""How a video's tracking went: each track's missing frames, and the frames that need a person."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from partwise.data.warning_log import listed
from partwise.model import Model
from partwise.results import Detections
from partwise.tracking.names import Votes, choose_names
from partwise.tracking.trajectories import TrackedFrame

# How much a frame needs a person, for each object that has the doubt.
_URGENCY = {"missing": 3.0, "filled": 2.5, "jump": 2.0, "swap": 1.5, "part": 1.0}
_JOINED_S = 0.5  # doubts this near in time are one span
_LONGEST_S = 2.0  # of a span, so that a long stretch offers several frames


@dataclass
class TrackCounts:
    """In how many frames a track was found, was filled in, and is missing."""

    track: int | None  # None for an object that the labels lead one to expect, but never came
    class_name: str
    name: str  # as in DeepLabCut's and SLEAP's files: its individual's, or its class and a number
    found: int = 0
    filled: int = 0
    missing: int = 0
    individual: str | None = None  # the labels' name for it, if its looks tell


@dataclass
class Span:
    """Doubtful frames, from `first` to `last`. `worst` is the one that most needs a person."""

    first: int
    last: int
    start_s: float
    end_s: float
    worst: int
    worst_s: float
    urgency: float
    reasons: list[str] = field(default_factory=list)  # missing, filled, jump, swap or part


class Summary:
    """Counts frames as they pass. `expected` is the number of objects to expect, by class."""

    def __init__(self, expected: Mapping[str, int]) -> None:
        self.frames, self.start_s, self.end_s = 0, 0.0, 0.0
        self.spans: list[Span] = []
        self._expected = Counter(expected)
        self._tracks: dict[int | None, TrackCounts] = {}
        self._known = Counter[str]()
        self._votes: dict[str, dict[int, Votes]] = defaultdict(lambda: defaultdict(Counter))

    def watch(self, frames: Iterable[TrackedFrame]) -> Iterator[TrackedFrame]:
        """Pass the frames on, counting each."""
        for number, detections in frames:
            self.add(number, detections)
            yield number, detections

    def add(self, number: int, detections: Detections) -> None:
        """Count one frame. They must come in order."""
        self.end_s = detections.time_s or 0
        self.start_s = self.start_s if self.frames else self.end_s
        self.frames += 1
        doubts = Counter[str]()
        for found in detections.objects:
            if found.track not in self._tracks:
                self._known[name := found.class_name] += 1
                label = f"{name}{self._known[name]}"
                self._tracks[found.track] = TrackCounts(found.track, name, label)
            self._tracks[found.track].found += not found.filled
            self._tracks[found.track].filled += found.filled
            if not (found.filled or found.doubts):
                self._votes[found.class_name][found.track or 0][found.looks_like] += 1
            doubts.update((*found.doubts, *["filled"] * found.filled))
        doubts["missing"] = (self._expected | self._known).total() - len(detections.objects)
        if doubts := +doubts:
            parts = [part.confidence for each in detections.objects for part in each.parts]
            urgency = sum(_URGENCY[doubt] * count for doubt, count in doubts.items())
            urgency += 1 - float(np.mean(parts or 1))
            self._note(number, self.end_s, round(urgency, 3), doubts)

    @property
    def tracks(self) -> list[TrackCounts]:
        """Every track in the order of its arrival, then the expected objects that never came."""
        absent = [
            TrackCounts(None, name, f"{name}{number + 1}")
            for name, count in self._expected.items()
            for number in range(self._known[name], count)
        ]
        chosen = {n: name for own in self._votes.values() for n, name in choose_names(own).items()}
        counts = [replace(each) for each in (*self._tracks.values(), *absent)]
        for each in counts:
            each.missing = self.frames - each.found - each.filled
            each.individual = chosen.get(each.track or 0)
        # Two classes may each have a "male", and an individual may be called "fly2".
        uses = Counter(each.individual or each.name for each in counts)
        for each in (each for each in counts if each.individual):
            name = each.individual or ""
            each.name = name if uses[name] == 1 else f"{name} ({each.class_name})"
        return counts

    def _note(self, number: int, time_s: float, urgency: float, reasons: Iterable[str]) -> None:
        span = self.spans[-1] if self.spans else None
        if not span or time_s - span.end_s > _JOINED_S or time_s - span.start_s >= _LONGEST_S:
            self.spans.append(span := Span(number, number, time_s, time_s, number, time_s, urgency))
        span.last, span.end_s = number, time_s
        span.reasons = [each for each in _URGENCY if each in reasons or each in span.reasons]
        if urgency > span.urgency:
            span.worst, span.worst_s, span.urgency = number, time_s, urgency


def column_names(tracks: Iterable[TrackCounts]) -> dict[str, list[str]]:
    """By class, the `individuals` that `to_deeplabcut` needs for a `Summary`'s tracks."""
    names = defaultdict(list)
    for each in tracks:
        names[each.class_name].append(each.name)
    return names


def with_names(
    frames: Iterable[TrackedFrame], tracks: Iterable[TrackCounts]
) -> Iterator[TrackedFrame]:
    """The frames with each object's `individual`, from the tracks of their whole `Summary`."""
    names = {each.track: each.individual for each in tracks}
    for number, found in frames:
        objects = tuple(replace(each, individual=names[each.track]) for each in found.objects)
        yield number, replace(found, objects=objects)


def unnamed_warnings(model: Model, tracks: Sequence[TrackCounts]) -> list[str]:
    """A sentence for each class with an individual that the model knows and no track was given."""
    given = {(each.class_name, each.individual) for each in tracks}
    return [
        f"No single track of class '{own.class_name}' looks like {listed(left)} throughout. If "
        "that is wrong, look for a swap, or label a few frames of this video and train again."
        for own in model.individuals
        if any(each.class_name == own.class_name for each in tracks)  # or it wasn't asked for
        if (left := [name for name in own.kept_names if (own.class_name, name) not in given])
    ]


def worst_frames(spans: Sequence[Span], count: int) -> list[int]:
    """The frames that most need a person, in order. They lie apart, so as to differ."""
    worst, urgencies = np.reshape([(span.worst, span.urgency) for span in spans], (-1, 2)).T
    chosen, apart = list[int](), np.ones(len(spans))
    for _ in range(min(count, len(spans))):
        chosen.append(int(worst[(urgencies * apart).argmax()]))
        apart = np.minimum(apart, abs(worst - chosen[-1]) * 2 * count / (np.ptp(worst) + 1))
    return sorted(chosen)
