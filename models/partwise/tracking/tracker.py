"""Follows objects through a video: each frame says where to look in the next."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from partwise.data.images import open_picture
from partwise.errors import OptionError
from partwise.model import Model
from partwise.results import Detections, FoundObject
from partwise.tracking import association
from partwise.tracking.association import Candidate, Track, length, outline, separations
from partwise.tracking.snapshots import Snapshot
from partwise.tracking.trajectories import TrackedFrame, fill
from partwise.video import Frame, Video

_SEARCH_S = 0.4  # between searches of the whole frame, which find new arrivals
_GAP_S, _GAP_FRAMES = 0.5, (2, 250)  # the longest gap that is filled
# An object in a posture that no label shows may stay below the threshold for long. It is followed
# down to the first share of the threshold, and for a short while down to the second.
_FAIR_SHARE, _WEAK_SHARE, _WEAK_S = 0.3, 0.1, 2.0
_SURE = 0.8  # the mean confidence from which an object is believed beyond the labels' number
_JUMP = 0.4  # lengths from where an object was expected
_OVERLAP = 0.3  # lengths between the centres of two objects that may be taken for each other
_DOUBTFUL_PARTS = 0.4  # the mean confidence of the parts


def track(
    model: Model,
    video: Video,
    *,
    start: int = 0,
    stop: int | None = None,
    individuals: int | None = None,
    min_confidence: float | None = None,
    object_size: Sequence[float] | None = None,
    region: Sequence[float] | None = None,
    search_always: bool = False,
    resume: Iterable[tuple[int, FoundObject]] = (),
) -> Iterator[TrackedFrame]:
    """Yield each frame's number and its objects, in the order of their `track`.

    The labels say how many objects of a class to expect; a further one is listed if it is plain
    and stays half a second. `individuals` is a firm limit instead. Only searched frames have
    `groups` and `parts`; `search_always` searches all, which is slower. `resume` carries on an
    earlier run from `start`, given the frame and object in which each track was last found.
    """
    if model.is_categoriser:
        raise OptionError("A categoriser names whole photos, so it has no objects to follow.")
    least = model.threshold if min_confidence is None else min_confidence
    if not 0 <= least <= 1:
        raise OptionError(f"min_confidence is {least}; give a number from 0 to 1.")
    tracks = [Track(found, frame, frame, found.track) for frame, found in resume]
    detect = partial(
        model.detect, min_confidence=_WEAK_SHARE * least, object_size=object_size, region=region
    )
    tracker = _Tracker(model, detect, video.fps, least, individuals, search_always, tracks)
    return tracker.run(video.frames(start, stop))


@dataclass
class _Held:
    """A frame that is held back, since later ones may fill its gaps or confirm its objects."""

    number: int
    detections: Detections
    objects: dict[Track, FoundObject]


@dataclass
class _Tracker:
    model: Model
    detect: Callable[..., Detections]  # down to the weakest that may be followed
    fps: float
    threshold: float
    individuals: int | None
    search_always: bool
    tracks: list[Track]

    def __post_init__(self) -> None:
        self._max_gap = int(np.clip(round(_GAP_S * self.fps), *_GAP_FRAMES))
        self._search_frames = math.floor(_SEARCH_S * self.fps)
        self._held = deque[_Held]()
        self._next_search = -math.inf
        self._searched: Snapshot | None = None  # the frame that was last searched
        self._individuals = {each.class_name: each for each in self.model.individuals}

    def run(self, frames: Iterable[Frame]) -> Iterator[TrackedFrame]:
        for frame in frames:
            self._step(frame)
            if len(self._held) > self._max_gap + 1:
                yield _finished(self._held.popleft())
        yield from map(_finished, self._held)

    def _step(self, frame: Frame) -> None:
        now = frame.number
        self.tracks = [t for t in self.tracks if t.number or now - t.frame <= _GAP_FRAMES[0]]
        detections, candidates, pairs = self._look(frame)
        self._held.append(_Held(now, replace(detections, time_s=frame.time_s), {}))
        taken = set(pairs.values())
        for candidate in sorted(candidates, key=lambda each: -each.found.confidence):
            if candidate.strong and candidate not in taken:
                self.tracks.append(Track(candidate.found, now, now))
                pairs[self.tracks[-1]] = candidate
        objects = [candidate.found for candidate in pairs.values()]
        apart = separations(objects, objects).min(axis=1, initial=np.inf)
        for (followed, candidate), distance in zip(pairs.items(), apart, strict=True):
            self._extend(followed, candidate, frame, alone=distance > 1)
        for followed in pairs:
            if followed.number is None:
                self._confirm(followed, now)

    def _look(self, frame: Frame) -> tuple[Detections, list[Candidate], dict[Track, Candidate]]:
        """Look where the objects are expected, and search the whole frame if that isn't enough."""
        now, picture = frame.number, open_picture(frame.pixels)

        def paired(
            objects: Iterable[FoundObject],
        ) -> tuple[list[Candidate], dict[Track, Candidate]]:
            candidates = [
                Candidate(
                    o, association.colours_of(o, frame.pixels), o.confidence >= self.threshold
                )
                for o in objects
            ]
            pairs = association.assign(self.tracks, candidates, now, self.fps, self._max_gap)
            return candidates, {
                each: candidate
                for each, candidate in pairs.items()
                if candidate.found.confidence >= _FAIR_SHARE * self.threshold
                or now - each.strong_frame <= _WEAK_S * self.fps
            }

        live = [each for each in self.tracks if now - each.frame <= self._max_gap]
        seen, followed = Detections(picture.width, picture.height), list[FoundObject]()
        if self.model.recogniser.can_follow:
            resting = self._resting(live, frame)
            if moving := [t.expected(now, self._max_gap) for t in live if t not in resting]:
                seen = self.detect(picture, expected=moving)
            followed = association.merge([each.last for each in resting], seen.objects)
            candidates, pairs = paired(followed)
            plain = all(each in pairs and pairs[each].strong for each in live if each.number)
            if plain and not self._is_search_due(frame):
                return seen, candidates, pairs
        self._next_search, self._searched = now + self._search_frames, Snapshot(frame.pixels)
        found = self.detect(picture)
        return found, *paired(association.merge(followed, found.objects))

    def _resting(self, live: Sequence[Track], frame: Frame) -> set[Track]:
        """The tracks whose last answer stands, as their pixels are what they were then."""
        # A lost track may slide onto another, and only a look at both tells that they are one.
        if any(each.strong_frame < frame.number - 1 for each in live if each.number):
            return set()
        return {
            each
            for each in live
            if each.frame == frame.number - 1 and each.seen and each.seen.matches(frame.pixels)
        }

    def _is_search_due(self, frame: Frame) -> bool:
        """Nothing can have arrived in a frame that is like the one that was last searched."""
        if self.search_always:
            return True
        if frame.number < self._next_search:
            return False
        self._next_search = frame.number + self._search_frames
        return not (self._searched and self._searched.matches(frame.pixels))

    def _extend(self, followed: Track, candidate: Candidate, frame: Frame, *, alone: bool) -> None:
        now = frame.number
        found, before, gap = candidate.found, followed.last, now - followed.frame
        expected = followed.expected(now, self._max_gap)
        error = abs(outline(found) - outline(expected)).mean() / length(expected)
        returned = gap > self._max_gap
        jumped = not returned and error > _JUMP * math.sqrt(max(gap, 1))
        parts = np.mean([part.confidence for part in found.parts] or 1)
        doubts = {"swap": returned, "jump": jumped, "part": parts < _DOUBTFUL_PARTS}
        doubts["part"] |= not candidate.strong
        listed = replace(found, doubts=tuple(name for name, raised in doubts.items() if raised))
        if individuals := self._individuals.get(found.class_name):
            listed = replace(listed, looks_like=individuals.resembled(found, frame.pixels))
        self._held[-1].objects[followed] = listed
        # After a jump, a straight line is no better than a guess.
        for held in self._held if gap > 1 and not (returned or jumped) else ():
            if followed.frame < held.number < now:
                held.objects[followed] = fill(before, found, (held.number - followed.frame) / gap)
        if found is not before or not followed.seen:
            followed.seen = Snapshot.of_box(frame.pixels, found.box)
        steady = not returned and (not jumped or followed.frames_found < 2)
        followed.update(candidate, now, steady=steady, alone=alone)

    def _confirm(self, new: Track, now: int) -> None:
        """Give a track its number, if the labels leave room for it or it has proved itself."""
        name = new.last.class_name
        numbered = [each for each in self.tracks if each.number]
        own = [each for each in numbered if each.last.class_name == name]
        lasted = new.frames_found >= self._max_gap
        lost = [each for each in own if now - each.frame >= new.frames_found]
        has_room = len(own) < (self.individuals or self.model.expected_counts[name])
        if lasted and lost and not has_room:
            self.tracks.remove(lost[0])
            new.number = lost[0].number
            first = next(held for held in self._held if new in held.objects)
            first.objects[new] = _doubted(first.objects[new], "swap")
        elif has_room or (
            lasted and not self.individuals and new.confidence_sum >= _SURE * new.frames_found
        ):
            new.number = max((each.number or 0 for each in numbered), default=0) + 1


def _finished(held: _Held) -> TrackedFrame:
    """The frame with its believed objects, numbered, and with the evidence joined to them."""
    by_track = {t.number: found for t, found in held.objects.items() if t.number}
    tracks, objects = sorted(by_track), [by_track[number] for number in sorted(by_track)]
    apart, filled = separations(objects, objects), np.array([o.filled for o in objects], bool)
    mixed = np.sum(apart < np.where(filled | filled[:, None], 1, _OVERLAP), axis=1)
    searched = held.detections.objects
    ids: dict[int | None, int] = {}
    if searched and objects and held.detections.parts:
        nearest = separations(objects, searched)
        ids = {
            searched[row.argmin()].id: n for n, row in enumerate(nearest) if row.min() < _OVERLAP
        }
    return held.number, replace(
        held.detections,
        objects=tuple(
            replace(_doubted(found, "swap") if mixed[n] else found, id=n, track=tracks[n])
            for n, found in enumerate(objects)
        ),
        groups=tuple(replace(each, object=ids.get(each.object)) for each in held.detections.groups),
        parts=tuple(replace(each, object=ids.get(each.object)) for each in held.detections.parts),
    )


def _doubted(found: FoundObject, doubt: str) -> FoundObject:
    return replace(found, doubts=tuple(dict.fromkeys((doubt, *found.doubts))))
