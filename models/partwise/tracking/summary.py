"""How a video's tracking went: each track's missing frames, and the frames that need a person."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from partwise.results import Detections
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
    name: str  # as in DeepLabCut's and SLEAP's files
    found: int = 0
    filled: int = 0
    missing: int = 0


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
        for each in (counts := [*self._tracks.values(), *absent]):
            each.missing = self.frames - each.found - each.filled
        return counts

    def _note(self, number: int, time_s: float, urgency: float, reasons: Iterable[str]) -> None:
        span = self.spans[-1] if self.spans else None
        if not span or time_s - span.end_s > _JOINED_S or time_s - span.start_s >= _LONGEST_S:
            self.spans.append(span := Span(number, number, time_s, time_s, number, time_s, urgency))
        span.last, span.end_s = number, time_s
        span.reasons = [each for each in _URGENCY if each in reasons or each in span.reasons]
        if urgency > span.urgency:
            span.worst, span.worst_s, span.urgency = number, time_s, urgency


def count_individuals(tracks: Iterable[TrackCounts]) -> dict[str, int]:
    """How many of each class a table needs columns for."""
    return Counter(each.class_name for each in tracks)


def worst_frames(spans: Sequence[Span], count: int) -> list[int]:
    """The frames that most need a person, in order. They lie apart, so as to differ."""
    worst, urgencies = np.reshape([(span.worst, span.urgency) for span in spans], (-1, 2)).T
    chosen, apart = list[int](), np.ones(len(spans))
    for _ in range(min(count, len(spans))):
        chosen.append(int(worst[(urgencies * apart).argmax()]))
        apart = np.minimum(apart, abs(worst - chosen[-1]) * 2 * count / (np.ptp(worst) + 1))
    return sorted(chosen)
