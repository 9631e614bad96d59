"""Measures tracking: its accuracy and speed, its swaps, the picking of frames, and a long job.

    python -m benchmarks.video tracks SET [--model BUNDLE | --names]
    python -m benchmarks.video picking SET [--seed 0]
    python -m benchmarks.video crossings [--model BUNDLE]
    python -m benchmarks.video hour [--model BUNDLE] [--minutes 60] [--fps 4]

A set is a folder with video.mp4, train.json in COCO's format, and tracks.json: for each frame, each
animal's name with its parts as [x, y] or null. `crossings` and `hour` draw their own videos, and
train as docs/video.md does. `hour` reads memory as Linux gives it.
"""

import argparse
import json
import os
import signal
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from benchmarks.measuring import Record, print_table
from benchmarks.servers import launcher, resident_mb, wait_for
from scipy.optimize import linear_sum_assignment
from tests import arena

import partwise
from partwise import tracking
from partwise.arrays import Floats
from partwise.data import Dataset, Label, load_dataset
from partwise.model import Model
from partwise.results import FoundObject
from partwise.video import Video, VideoWriter, join_videos

Animals = dict[str, Floats]  # by name, (K, 2) with NaN for a part that is not labelled

FOUND, PLACED = 0.25, 0.1  # of an animal's length: its parts' median error, and one part's error
PICKED, CROSSINGS = 20, 40


def read_animals(folder: Path) -> list[Animals]:
    return [
        {
            name: np.array([part or (np.nan, np.nan) for part in parts])
            for name, parts in frame.items()
            if sum(map(bool, parts)) > 1
        }
        for frame in json.loads((folder / "tracks.json").read_text())
    ]


def box_of(parts_xy: Floats) -> tuple[float, ...]:
    """With a tenth of its longer side as a margin. That side, with it, is the animal's length."""
    low, high = np.nanmin(parts_xy, axis=0), np.nanmax(parts_xy, axis=0)
    margin = 0.1 * max(high - low)
    return tuple(map(float, (*low - margin, *high - low + 2 * margin)))


def score(frames: Iterable[tuple[Animals, Sequence[FoundObject]]]) -> Record:
    """The shares of animals found and named, and of parts placed; and their changes of track."""
    counts, last_track = Counter[str](), {}
    for animals, objects in frames:
        errors = np.array(
            [
                np.hypot(*(xy - [(part.x, part.y) for part in found.parts]).T) / max(box_of(xy)[2:])
                for xy in animals.values()
                for found in objects
            ]
        )
        counts["animals"] += len(animals)
        counts["parts"] += sum(np.isfinite(xy[:, 0]).sum() for xy in animals.values())
        if not errors.size:
            continue
        errors = errors.reshape(len(animals), len(objects), -1)
        costs = np.minimum(np.nanmedian(errors, axis=2), FOUND)
        for row, column in zip(*linear_sum_assignment(costs), strict=True):
            if costs[row, column] < FOUND:
                name, found = list(animals)[row], objects[column]
                counts["found"] += 1
                counts["placed"] += (errors[row, column] < PLACED).sum()
                counts["named"] += found.individual == name
                counts["switches"] += last_track.get(name, found.track) != found.track
                last_track[name] = found.track
    return {
        "found": counts["found"] / counts["animals"],
        "switches": counts["switches"],
        "pck": counts["placed"] / counts["parts"],
        "named": counts["named"] / counts["animals"],
    }


def follow(model: Model, folder: Path, scored: Iterable[int]) -> Record:
    """Track the set's whole video, and score some of its frames. Times include decoding."""
    summary, animals = tracking.Summary(model.expected_counts), read_animals(folder)
    started, cpu_started = time.perf_counter(), time.process_time()
    tracked = list(summary.watch(tracking.track(model, Video(folder / "video.mp4"))))
    times = {
        "frame_ms": 1000 * (time.perf_counter() - started) / len(tracked),
        "cpu_ms": 1000 * (time.process_time() - cpu_started) / len(tracked),
    }
    frames = dict(tracking.with_names(tracked, summary.tracks))
    return score((animals[n], frames[n].objects) for n in scored) | times


def labelled_frames(folder: Path, numbers: Sequence[int]) -> Dataset:
    """These frames of the set's video, with their true labels and the animals' names."""
    [cls], animals = load_dataset(folder / "train.json").classes, read_animals(folder)

    def label(name: str, xy: Floats) -> Label:
        visibility = 2 * np.isfinite(xy[:, 0])
        return Label(cls.name, box_of(xy), np.nan_to_num(xy), visibility, individual=name)

    photos = tracking.frames_as_photos(Video(folder / "video.mp4"), numbers)
    labels = (tuple(label(*each) for each in animals[n].items()) for n in numbers)
    both = zip(photos, labels, strict=True)
    return Dataset((cls,), tuple(replace(p, labels=own, labelled=True) for p, own in both))


def tracks(options: argparse.Namespace) -> list[Record]:
    """Training frames come from the video's first half, and only the second is scored."""
    count = len(read_animals(folder := options.set))
    if options.model:
        model = partwise.load_model(options.model)
    elif options.names:
        model = partwise.train(labelled_frames(folder, evenly_spaced(count // 2)))
    else:
        model = partwise.train(load_dataset(folder / "train.json"))
    return [{"set": folder.name, **follow(model, folder, range(count // 2, count))}]


def evenly_spaced(count: int) -> list[int]:
    return np.linspace(0, count - 1, PICKED).round().astype(int).tolist()


def picking(options: argparse.Namespace) -> list[Record]:
    """Both models are scored on the frames that neither has trained on."""
    count = len(read_animals(folder := options.set))
    picked = tracking.pick_frames(Video(folder / "video.mp4"), PICKED)
    choices = {"picked": picked, "evenly spaced": evenly_spaced(count)}
    others = sorted(set(range(count)).difference(*choices.values()))
    records = []
    for name, numbers in choices.items():
        model = partwise.train(labelled_frames(folder, numbers), seed=options.seed)
        records.append({"frames": name, **follow(model, folder, others)})
    return records


def beetle_model(options: argparse.Namespace, scratch: Path) -> Model:
    if not options.model:
        arena.follow_guide(scratch)
    return partwise.load_model(options.model or scratch / "animals.safetensors")


def crossings(options: argparse.Namespace, scratch: Path) -> list[Record]:
    """A swap is an animal that doesn't end with the track that it started with."""
    model, record = beetle_model(options, scratch), {"crossings": CROSSINGS}
    counts = Counter(swaps=0, unflagged=0)
    for scenes in map(arena.crossing, range(CROSSINGS)):
        video = Video(arena.write(scratch / "crossing.mp4", scenes))
        frames = [found.objects for _, found in tracking.track(model, video)]
        truth = [{str(n): arena.parts_of(*each) for n, each in enumerate(s)} for s in scenes]
        ends = score([(truth[0], frames[0]), (truth[-1], frames[-1])])
        swapped = ends["switches"] > 0 or ends["found"] < 1
        flagged = any("swap" in found.doubts for objects in frames for found in objects)
        counts.update(swaps=int(swapped), unflagged=int(swapped and not flagged))
    return [record | counts]


def write_long_video(path: Path, minutes: int, fps: int) -> None:
    """One minute, again and again, of two beetles that circle through each other and then rest."""
    with VideoWriter(minute := path.with_name("minute.mp4"), fps) as writer:
        for turn in np.exp(2j * np.pi * np.minimum(np.arange(60 * fps) / (8 * fps), 1)):
            place, heading = 150 + 96j + 50 * turn, 1j * turn
            mirrored = arena.SIZE[0] - np.conj(place), -np.conj(heading)
            writer.write(arena.draw([(place, heading), mirrored]))
    join_videos(((minute.read_bytes(), 60 * n) for n in range(minutes)), path)


def hour(options: argparse.Namespace, scratch: Path) -> list[Record]:
    """The job's worker gets `kill -9` a tenth of the way. Memory is the next worker's child's."""
    bundle, path = beetle_model(options, scratch).to_bytes(), scratch / "long.mp4"
    write_long_video(path, options.minutes, options.fps)
    with launcher(scratch, threads=os.environ.get("PARTWISE_THREADS", 1)) as launch:
        api, worker = launch("serve", "--no-worker"), launch("worker")
        api.client.post("/v1/models/beetles/versions", files={"file": bundle}).raise_for_status()
        with path.open("rb") as file:
            job = api.client.post("/v1/models/beetles/track", files={"file": file}).json()
        address, saves, memory, killed = f"/v1/jobs/{job['id']}", {}, [], None
        while not (job := api.client.get(address).json())["finished_at"]:
            assert job["progress"] >= max(saves, default=0), "the job went back"
            if job["progress"]:
                saves.setdefault(job["progress"], time.monotonic())
            if killed:
                memory += [(job["progress"], resident_mb(pid)) for pid in worker.children()]
            elif job["progress"] > 0.1 and time.monotonic() > max(saves.values()) + 1:
                for pid in [worker.popen.pid, *wait_for(worker.children)]:
                    os.kill(pid, signal.SIGKILL)
                killed, worker = (len(saves), time.monotonic()), launch("worker")
            time.sleep(0.5)
        assert killed and job["status"] == "succeeded", job
        rows = api.client.get(f"{address}/tracks/deeplabcut").text.splitlines()[4:]
        frames = 60 * options.minutes * options.fps
        assert [int(row.partition(",")[0]) for row in rows] == list(range(frames))
        path.write_bytes(api.client.get(f"{address}/tracks/mp4").content)
        assert Video(path).count_frames() == frames
        api_mb = api.memory_mb("VmHWM")
    (before, killed_at), times = killed, np.array(list(saves.values()))
    shares, megabytes = np.array(memory).T
    fifths = (megabytes[shares // 0.2 == fifth].max(initial=0) for fifth in range(5))
    return [
        {
            "frames": frames,
            "fifths": ", ".join(f"{each:.0f}" for each in fifths),
            "api_mb": api_mb,
            "lost_s": killed_at - times[before - 1],
            "resumed_s": times[before] - killed_at,
            "unsaved_s": np.delete(np.diff(times), before - 1).max(),
        }
    ]


COLUMNS = {
    "set": "set",
    "frames": "frames",
    "found": "found",
    "switches": "switches",
    "pck": "PCK",
    "named": "rightly named",
    "frame_ms": "ms a frame",
    "cpu_ms": "of CPU",
    "crossings": "crossings",
    "swaps": "swaps",
    "unflagged": "not flagged",
    "fifths": "the job's MB, in each fifth",
    "api_mb": "the API's peak MB",
    "lost_s": "work lost to the kill, s",
    "resumed_s": "until the next save, s",
    "unsaved_s": "longest between saves, s",
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(dest="command", required=True)
    own = {f: commands.add_parser(f.__name__) for f in (tracks, picking, crossings, hour)}
    for each in (tracks, picking):
        own[each].add_argument("set", type=Path)
    for each in (tracks, crossings, hour):
        own[each].add_argument("--model", type=Path, help="a bundle, in place of training")
    own[tracks].add_argument("--names", action="store_true", help="train on named animals")
    own[picking].add_argument("--seed", type=int, default=0)
    own[hour].add_argument("--minutes", type=int, default=60)
    own[hour].add_argument("--fps", type=int, default=4)
    options = parser.parse_args()
    [measure] = (each for each in own if each.__name__ == options.command)
    with tempfile.TemporaryDirectory() as scratch:
        records = measure(options) if "set" in options else measure(options, Path(scratch))
    print_table(COLUMNS, records)


if __name__ == "__main__":
    main()
