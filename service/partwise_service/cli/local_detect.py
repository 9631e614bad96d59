"""`partwise detect`: results flow from the model to the output, and none is kept."""

import re
import sys
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path

import typer

from partwise import drawing
from partwise.arrays import Pixels
from partwise.data.dataset import ObjectClass
from partwise.data.files import File
from partwise.data.images import Picture, open_picture
from partwise.errors import ArchiveError, ImageError, LimitError, OptionError
from partwise.limits import MAX_IMAGE_BYTES
from partwise.model import Model
from partwise.results import Classification, Detections
from partwise.saving import replacing
from partwise.video import VIDEO_SUFFIXES, Video, VideoWriter, codec_for, in_order
from partwise_service.cli import local_terminal as terminal
from partwise_service.cli.local_bundles import open_bundle
from partwise_service.cli.local_photos import SaveDrawing, drawing_saver, list_photos
from partwise_service.cli.local_results import Form, Result, print_results


@dataclass(frozen=True)
class Search:
    """A model, and what to ask of it for each photo."""

    model: Model
    classes: tuple[ObjectClass, ...]  # those to report
    min_confidence: float | None
    object_size: list[float] | None
    layers: list[str] | None  # None: draw nothing

    @classmethod
    def of(
        cls,
        bundle: Path,
        min_confidence: float | None,
        object_size: str | None,
        class_name: str | None,
        layers: list[str] | None,
    ) -> "Search":
        try:
            sizes = list(map(float, re.split("[,-]", object_size))) if object_size else None
        except ValueError:
            raise OptionError(f"--object-size is '{object_size}'; write it as 80,200.") from None
        model = open_bundle(bundle)
        classes = tuple(kind for kind in model.classes if class_name in (None, kind.name))
        if not classes:
            known = ", ".join(repr(kind.name) for kind in model.classes)
            raise OptionError(f"The model has no class {class_name!r}; it has {known}.")
        return cls(model, classes, min_confidence, sizes, layers)

    def detect(self, picture: Picture) -> Detections:
        found = self.model.detect(
            picture, min_confidence=self.min_confidence, object_size=self.object_size
        )
        if len(self.classes) == len(self.model.classes):
            return found
        name = self.classes[0].name
        return replace(
            found,
            objects=tuple(each for each in found.objects if each.class_name == name),
            groups=tuple(each for each in found.groups if each.class_name == name),
            parts=tuple(each for each in found.parts if each.class_name == name),
        )

    def look(self, picture: Picture) -> tuple[Detections | Classification, Pixels | None]:
        """The model's answer, and its drawing if one is wanted."""
        model, layers = self.model, self.layers
        look = model.classify if model.is_categoriser else self.detect
        answer = look(picture)
        return answer, drawing.draw_result(picture, answer, model, layers) if layers else None


@dataclass
class _Counts:
    photos: int = 0
    unreadable: int = 0
    objects: int = 0
    empty: int = 0


def detect(
    search: Search,
    paths: Sequence[Path],
    form: Form,
    output: Path | None,
    draw: Path | None,
    inputs: Sequence[Path],
    at_once: int,
) -> None:
    """A photo that can't be read is named and passed over, and makes the exit status 1."""
    started, counts = time.perf_counter(), _Counts()
    if output and draw and output.resolve() == draw.resolve():
        raise OptionError(f"--output and --draw both name '{draw}'. Change one.")
    if any(path.suffix.lower() in VIDEO_SUFFIXES for path in paths):
        if len(paths) > 1:
            raise OptionError("A video is read alone. Run the command once for each.")
        video = Video(paths[0])
        if draw:
            codec_for(draw)  # refuses a wrong name before any row is written
            terminal.check_output(draw, inputs)
        form = replace(form, format=form.format or "csv", source="frame")
        results, total = _look_at_frames(search, video, draw, at_once), video.stated_frames
    else:
        photos = list_photos(paths)
        inputs = [*inputs, *(file.place for file in photos if isinstance(file.place, Path))]
        form = form.for_photos([file.name for file in photos])
        save = drawing_saver(draw, photos, inputs) if draw else None
        results, total = _look_at_photos(search, photos, save, counts, at_once), len(photos)
    form.check(search.model, search.classes)
    if output:
        terminal.check_output(output, inputs)

    # A bar would tangle with rows that are written to the same terminal.
    quiet_terminal = bool(output or not form.format or not sys.stdout.isatty())
    counted = terminal.tracked(_counted(results, counts), total, f"{form.source}s", quiet_terminal)
    with closing(results), closing(counted):
        if not form.format:
            print_results(list(counted))
        elif output:
            with replacing(output) as draft, draft.open("wb") as file:
                file.writelines(form.encode(counted, search.model, search.classes))
        else:
            sys.stdout.buffer.writelines(form.encode(counted, search.model, search.classes))
            sys.stdout.buffer.flush()

    summary = (
        f"{terminal.counted(counts.photos, form.source)} in {time.perf_counter() - started:.1f} s"
    )
    if not search.model.is_categoriser:
        summary += f": {terminal.counted(counts.objects, 'object')}, "
        summary += f"and {terminal.counted(counts.empty, form.source)} with none"
    written = " and ".join(f"'{path}'" for path in (output, draw) if path)
    terminal.say(f"{summary}. Wrote {written}." if written else f"{summary}.")
    if counts.unreadable:
        terminal.say(f"Error: {counts.unreadable:,} of the photos could not be read.", "red")
        raise typer.Exit(1)


def _counted(results: Iterator[Result], counts: _Counts) -> Iterator[Result]:
    for source, answer in results:
        counts.photos += 1
        if isinstance(answer, Detections):
            counts.objects += len(answer.objects)
            counts.empty += not answer.objects
        yield source, answer


def _look_at_photos(
    search: Search, photos: list[File], save: SaveDrawing | None, counts: _Counts, at_once: int
) -> Generator[Result, None, None]:
    def look(file: File) -> tuple[Detections | Classification, Pixels | None] | str:
        try:
            file.check_size(MAX_IMAGE_BYTES)
            return search.look(open_picture(file.read(), name=file.name))
        except (ArchiveError, ImageError, LimitError) as error:
            return str(error)

    for file, outcome in zip(photos, in_order(look, photos, at_once), strict=True):
        if isinstance(outcome, str):
            terminal.warn([outcome])
            counts.unreadable += 1
            continue
        answer, drawn = outcome
        if save and drawn is not None:
            save(file.name, drawn)
        yield file.name, answer


def _look_at_frames(
    search: Search, video: Video, draw: Path | None, at_once: int
) -> Generator[Result, None, None]:
    with ExitStack() as stack:
        if draw:
            draft = stack.enter_context(replacing(draw))
            writer = stack.enter_context(VideoWriter(draft, video.fps))
        frames = 0
        for answer, drawn in in_order(search.look, map(open_picture, video), at_once):
            if drawn is not None:
                writer.write(drawn)
            yield frames, answer
            frames += 1
    if frames < 0.98 * (video.stated_frames or 0) - 2:
        terminal.warn(
            [
                f"'{video.path}' says that it has {video.stated_frames:,} frames, but {frames:,} "
                "could be read. It may be cut off or damaged."
            ]
        )
