"""The commands' work on videos: following objects, picking frames, and describing a file."""

import re
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import typer

from partwise import drawing, tracking
from partwise.data.export import export_dataset
from partwise.data.files import list_folder, suffix_of
from partwise.data.images import open_picture
from partwise.errors import ImageError, LimitError, OptionError
from partwise.model import Model
from partwise.recognisers.planes import on_plane
from partwise.results import Detections
from partwise.saving import replacing
from partwise.video import VIDEO_SUFFIXES, Video, VideoWriter, container_for
from partwise_service.cli import local_terminal as terminal
from partwise_service.cli.local_detect import DetectRequest
from partwise_service.cli.local_results import ResultWriter

_REVIEWED = 10  # frames of each video
_SUFFIXES = {"csv": ".csv", "deeplabcut": ".csv", "h5": ".h5", "slp": ".slp"}


@dataclass(frozen=True)
class VideoRequest:
    """What to do with each video, beyond what is asked of a photo."""

    start: int
    stop: int | None
    smooth: int | None


@dataclass(frozen=True)
class Targets:
    """The files to write for one video."""

    output: Path | None
    draw: Path | None
    review: Path | None


def parse_range(frames: str | None) -> tuple[int, int | None]:
    match = re.fullmatch(r"(\d*):(\d*)", frames or ":")
    if not match or (match[2] and int(match[1] or 0) >= int(match[2])):
        raise OptionError(f"--frames is '{frames}'; write it as 100:500, 100: or :500.")
    return int(match[1] or 0), int(match[2]) if match[2] else None


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES and not path.is_dir()


def list_videos(paths: Sequence[Path], *, beside_photos: bool = False) -> list[Path]:
    """The videos that are named, and those of folders that hold no photo. None, or nothing else."""
    videos, others = [], []
    for path in paths:
        files = list_folder(path).values() if path.is_dir() else ()
        inside = [path / file.name for file in files if suffix_of(file.name) in VIDEO_SUFFIXES]
        if inside and (beside_photos or not any(file.is_photo for file in files)):
            videos += inside
        elif is_video(path):
            videos.append(path)
        else:
            others.append(path)
    if others and (videos or beside_photos):
        raise OptionError(f"'{others[0]}' is no video or folder of videos. Videos are read alone.")
    stems: dict[str, Path] = {}
    for video in videos:
        if (twin := stems.setdefault(video.stem.casefold(), video)) is not video:
            raise OptionError(
                f"'{twin}' and '{video}' have one name, and so would what is made of them. "
                "Rename one, or run the command once for each."
            )
    return videos


def detect(
    request: DetectRequest,
    wanted: VideoRequest,
    videos: Sequence[Path],
    writer: ResultWriter,
    targets: Targets,
    inputs: Sequence[Path],
    *,
    into_folders: bool,
) -> None:
    """A video that can't be read is named and passed over, and makes the exit status 1."""
    writer = replace(writer, format=writer.format or "csv", source="frame")
    writer.check(request.model, request.classes)
    if request.model.is_categoriser and (wanted.smooth or targets.review):
        raise OptionError("A categoriser names whole frames; --smooth and --review are for tracks.")
    drawing.check_layers(request.layers or ())
    if into_folders:
        each = _targets_in_folders(targets, videos, _SUFFIXES.get(writer.format or "", ".json"))
    else:
        each = [targets]
    for own in each:
        if own.draw:
            container_for(own.draw)
        if own.review and own.review.suffix.lower() != ".zip":
            raise OptionError(f"--review writes a zip, so end '{own.review}' in .zip.")
        paths = [path for path in vars(own).values() if path]
        if len({path.resolve() for path in paths}) < len(paths):
            raise OptionError("Two of --output, --draw and --review name one file. Change one.")
        for path in paths:
            terminal.check_output(path, [*inputs, *videos])
    whole = True
    for path, own in zip(videos, each, strict=True):
        try:
            whole &= _analyse(request, wanted, Video(path), writer, own)
        except (ImageError, LimitError) as error:
            terminal.say(f"Error: {error}", "red")
            whole = False
    if not whole:
        raise typer.Exit(1)


def _targets_in_folders(folders: Targets, videos: Sequence[Path], suffix: str) -> list[Targets]:
    if not folders.output:
        raise OptionError("Each video gets its own table. Give --output a folder for them.")
    for folder in filter(None, vars(folders).values()):
        if folder.suffix.lower() in {*VIDEO_SUFFIXES, *_SUFFIXES.values(), ".json", ".zip"}:
            raise OptionError(f"Each video gets its own file, so give a folder, not '{folder}'.")
    return [
        Targets(
            folders.output / f"{video.stem}{suffix}",
            folders.draw and folders.draw / f"{video.stem}.drawn.mp4",
            folders.review and folders.review / f"{video.stem}.review.zip",
        )
        for video in videos
    ]


def _analyse(
    request: DetectRequest, wanted: VideoRequest, video: Video, writer: ResultWriter, to: Targets
) -> bool:
    """Write one video's files, the table first. Says whether the drawing, too, is whole."""
    started, model = time.perf_counter(), request.model
    if not next(video.read([wanted.start]), None):
        raise ImageError(f"'{video.path}' ends before frame {wanted.start:,}. Change --frames.")
    end = min(filter(None, (wanted.stop, video.stated_frames)), default=0)
    total = max(end - wanted.start, 0)
    expected = writer.expected_counts(model, request.classes)
    with tracking.Recording(expected) as recording:
        frames = _answers(request, wanted, video, writer.individuals)
        frames = recording.record(frames, counted=not model.is_categoriser)
        summary = recording.summary
        with closing(
            terminal.tracked(frames, total, "frames", writer.leaves_terminal(to.output))
        ) as live:
            # These headers list every track, and a track's name is known only at its end.
            if writer.format in ("deeplabcut", "h5", "slp") or model.individuals:
                deque(live, maxlen=0)
                _write_tracks(request, video, writer, recording, to.output)
            else:
                writer.write(live, model, request.classes, to.output)
        written = [to.output]
        if to.review and (numbers := tracking.worst_frames(summary.spans, _REVIEWED)):
            proposed = tracking.propose_labels(model, video, recording, numbers, request.classes)
            export_dataset(proposed, "coco", to.review)
            written.append(to.review)
        failure = to.draw and _draw(request, video, recording, to.draw)
        written.append(None if failure else to.draw)

    count = recording.frames
    seconds = time.perf_counter() - started
    line = f"'{video.path}': {terminal.counted(count, 'frame')} in {seconds:.1f} s."
    names = " and ".join(f"'{path}'" for path in written if path)
    terminal.say(f"{line} Wrote {names}." if names else line)
    if not model.is_categoriser:
        _say_tracks(summary, model, reviewed=bool(to.review))
    if count < 0.98 * total - 2:
        terminal.warn(
            [
                f"'{video.path}' says that it has {video.stated_frames:,} frames, but "
                f"{wanted.start + count:,} could be read. It may be cut off or damaged."
            ]
        )
    if failure:
        terminal.say(f"Error: Drawing to '{to.draw}' failed. {failure}.", "red")
    return not failure


def _answers(
    request: DetectRequest, wanted: VideoRequest, video: Video, individuals: int | None
) -> Iterator[tuple[int, Any]]:
    if request.model.is_categoriser:
        frames = video.frames(wanted.start, wanted.stop)
        return ((frame.number, request.model.classify(frame.pixels)) for frame in frames)
    tracked: Iterator[tuple[int, Detections]] = tracking.track(
        request.model,
        video,
        start=wanted.start,
        stop=wanted.stop,
        individuals=individuals,
        min_confidence=request.min_confidence,
        object_size=request.object_size,
        region=request.region,
        search_always=not {"parts", "groups"}.isdisjoint(request.layers or ()),
    )
    tracked = ((number, request.chosen(found)) for number, found in tracked)
    tracked = tracking.smooth(tracked, wanted.smooth) if wanted.smooth else tracked
    if not (plane := request.calibration):
        return tracked
    plane.check_size(video.width, video.height)
    # Last, so that filled and smoothed places get their millimetres too.
    return ((n, on_plane(found, plane, request.model.recogniser)) for n, found in tracked)


def _write_tracks(
    request: DetectRequest,
    video: Video,
    writer: ResultWriter,
    recording: "tracking.Recording",
    output: Path | None,
) -> None:
    tracks, classes = recording.summary.tracks, request.classes
    if writer.format not in ("h5", "slp"):
        return writer.write(
            recording, request.model, classes, output, tracking.column_names(tracks)
        )
    assert output
    with replacing(output) as draft:
        if writer.format == "h5":
            return tracking.write_deeplabcut_h5(draft, recording, classes, tracks)
        shape = video.count_frames(), video.height, video.width
        tracking.write_slp(draft, recording, classes, tracks, str(video.path.absolute()), shape)


def _draw(request: DetectRequest, video: Video, recording: "tracking.Recording", path: Path) -> str:
    """Returns the reason if it fails, which costs no table."""
    model, layers = request.model, request.layers or ()
    try:
        with (
            replacing(path) as draft,
            closing(terminal.tracked(recording, recording.frames, "frames drawn")) as frames,
        ):
            if not model.is_categoriser:
                tracking.draw_tracks(model, video, frames, draft, layers)
                return ""
            with VideoWriter(draft, video.fps) as drawn:
                for frame, answer in video.beside(frames):
                    drawn.write(drawing.draw_result(open_picture(frame.pixels), answer, model))
    except (OptionError, OSError) as error:
        return f"{getattr(error, 'strerror', None) or error}".rstrip(".")
    return ""


def _say_tracks(summary: "tracking.Summary", model: Model, *, reviewed: bool) -> None:
    for each in summary.tracks:
        name = f"{each.name} (track {each.track})" if each.track else each.name
        terminal.say(
            f"  {name}: found in {terminal.counted(each.found, 'frame')}, filled in "
            f"{each.filled:,}, missing from {each.missing:,}."
        )
    terminal.warn(tracking.unnamed_warnings(model, summary.tracks))
    if swaps := [span for span in summary.spans if "swap" in span.reasons]:
        shown = ", ".join(f"{span.first}-{span.last}" for span in swaps[:8])
        terminal.warn([f"Tracks may have swapped in frames {shown}{'…' * (len(swaps) > 8)}"])
    if not reviewed and summary.spans:
        terminal.say("--review FILE.zip saves the frames that most need a person.")
    elif reviewed and summary.spans:
        terminal.say("The zip's labels are proposals. Correct them before you train on them.")
    elif reviewed:
        terminal.say("No frame is doubtful, so there is none to review.")


def save_frames(paths: Sequence[Path], count: int, folder: Path, frames: str | None) -> None:
    start, stop = parse_range(frames)
    for video in [Video(path) for path in list_videos(paths, beside_photos=True)]:
        with terminal.progress_bar(f"choosing frames of {video.path.name}"):
            numbers = tracking.pick_frames(video, count, start, stop)
        for photo in tracking.frames_as_photos(video, numbers):
            with replacing(folder / photo.name) as draft:
                draft.write_bytes(photo.read())
            print(folder / photo.name)
        terminal.say(f"Wrote {terminal.counted(len(numbers), 'frame')} of '{video.path}'.")
        if len(numbers) < count:
            terminal.warn([f"'{video.path}' has no more frames that differ from those."])


def describe(path: Path, as_json: bool) -> None:
    video = Video(path)
    frames = video.count_frames()
    facts = {"width": video.width, "height": video.height, "frames": frames, "fps": video.fps}
    facts["duration_s"] = frames / video.fps
    if as_json:
        return terminal.print_json({**facts, "codec": video.codec})
    note = "`partwise frames` picks frames to label, and `partwise detect` follows objects in it."
    terminal.print_table("Video", [*facts, "codec"], [[*facts.values(), video.codec]], note)
