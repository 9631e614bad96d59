"""`partwise detect` on photos: results flow from the model to the output, and none is kept."""

import re
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import typer

from partwise import drawing
from partwise.arrays import Pixels
from partwise.calibrating import load_calibration
from partwise.data.dataset import ObjectClass
from partwise.data.files import File
from partwise.data.images import Picture, open_picture
from partwise.devices import on_gpu
from partwise.errors import ArchiveError, ImageError, LimitError, OptionError
from partwise.geometry.plane import PlaneCalibration
from partwise.limits import MAX_IMAGE_BYTES
from partwise.model import Model
from partwise.recognisers.framework.regions import Region, check_region
from partwise.results import Classification, Detections
from partwise.video import in_order
from partwise_service.cli import local_terminal as terminal
from partwise_service.cli.local_bundles import open_bundle
from partwise_service.cli.local_photos import SaveDrawing, drawing_saver, list_photos
from partwise_service.cli.local_results import Result, ResultWriter, print_results


@dataclass(frozen=True)
class DetectRequest:
    """A model, and what to ask of it for each photo."""

    model: Model
    classes: tuple[ObjectClass, ...]  # those to report
    min_confidence: float | None
    object_size: list[float] | None
    layers: list[str] | None  # None: draw nothing
    region: Region | None = None
    calibration: PlaneCalibration | None = None
    camera_matrix: list[float] | None = None
    distortion: list[float] | None = None

    @staticmethod
    def from_flags(
        bundle: Path,
        min_confidence: float | None,
        object_size: str | None,
        class_name: str | None,
        layers: list[str] | None,
    ) -> "DetectRequest":
        try:
            sizes = list(map(float, re.split("[,-]", object_size))) if object_size else None
        except ValueError:
            raise OptionError(f"--object-size is '{object_size}'; write it as 80,200.") from None
        model = open_bundle(bundle)
        classes = tuple(cls for cls in model.classes if class_name in (None, cls.name))
        if not classes:
            known = ", ".join(repr(cls.name) for cls in model.classes)
            raise OptionError(f"The model has no class {class_name!r}; it has {known}.")
        return DetectRequest(model, classes, min_confidence, sizes, layers)

    def gauging(self, region: str | None, calibration: Path | None) -> "DetectRequest":
        """With the flags `--region` and `--calibration`."""
        if (region or calibration) and self.model.is_categoriser:
            raise OptionError("A categoriser names whole photos, with no region or calibration.")
        numbers = _numbers("--region", region, "100,50,400,300")
        box = check_region(numbers) if numbers else None
        plane = load_calibration(calibration) if calibration else None
        return replace(self, region=box, calibration=plane)

    def through(self, camera_matrix: str | None, distortion: str | None) -> "DetectRequest":
        """With the flags `--camera-matrix` and `--distortion`."""
        return replace(
            self,
            camera_matrix=_numbers("--camera-matrix", camera_matrix, "600,0,320,0,600,240,0,0,1"),
            distortion=_numbers("--distortion", distortion, "-0.2,0.05,0,0,0"),
        )

    def detect(self, picture: Picture) -> Detections:
        found = self.model.detect(
            picture,
            min_confidence=self.min_confidence,
            object_size=self.object_size,
            camera_matrix=self.camera_matrix,
            distortion=self.distortion,
            region=self.region,
            calibration=self.calibration,
        )
        return self.chosen(found)

    def chosen(self, found: Detections) -> Detections:
        """Only what belongs to the classes that are reported."""
        if len(self.classes) == len(self.model.classes):
            return found
        name = self.classes[0].name
        return replace(
            found,
            objects=tuple(each for each in found.objects if each.class_name == name),
            groups=tuple(each for each in found.groups if each.class_name == name),
            parts=tuple(each for each in found.parts if each.class_name == name),
        )

    def answer(self, picture: Picture) -> tuple[Detections | Classification, Pixels | None]:
        """The model's answer, and its drawing if one is wanted."""
        model, layers = self.model, self.layers
        predict = model.classify if model.is_categoriser else self.detect
        answer = predict(picture)
        return answer, drawing.draw_result(picture, answer, model, layers) if layers else None


def _numbers(flag: str, text: str | None, example: str) -> list[float] | None:
    try:
        return list(map(float, text.split(","))) if text else None
    except ValueError:
        raise OptionError(f"{flag} is '{text}'; write it as {example}.") from None


@dataclass
class _RunTally:
    photos: int = 0
    unreadable: int = 0
    objects: int = 0
    empty: int = 0
    truncated: int = 0
    drawing_error: str = ""

    def save_drawing(self, save: Callable[[Pixels], None], drawn: Pixels) -> None:
        """A failure ends the drawing, but not the results."""
        try:
            if not self.drawing_error:
                save(drawn)
        except (OptionError, OSError) as error:
            self.drawing_error = f"{getattr(error, 'strerror', None) or error}".rstrip(".")


def detect(
    request: DetectRequest,
    paths: Sequence[Path],
    writer: ResultWriter,
    output: Path | None,
    draw: Path | None,
    inputs: Sequence[Path],
) -> None:
    """A photo that can't be read is named and passed over, and makes the exit status 1."""
    started, tally = time.perf_counter(), _RunTally()
    if output and draw and output.resolve() == draw.resolve():
        raise OptionError(f"--output and --draw both name '{draw}'. Change one.")
    photos = list_photos(paths)
    inputs = [*inputs, *(file.place for file in photos if isinstance(file.place, Path))]
    writer = writer.for_photos([file.name for file in photos])
    save = drawing_saver(draw, photos, inputs) if draw else None
    results = _detect_in_photos(request, photos, save, tally)
    writer.check(request.model, request.classes)
    if output:
        terminal.check_output(output, inputs)

    shown = writer.leaves_terminal(output)
    counted = terminal.tracked(_counted(results, tally), len(photos), "photos", shown)
    with on_gpu(len(photos) > 1), closing(results), closing(counted):
        if writer.format:
            writer.write(counted, request.model, request.classes, output)
        else:
            print_results(list(counted), writer.plane)

    summary = f"{terminal.counted(tally.photos, 'photo')} in {time.perf_counter() - started:.1f} s"
    if not request.model.is_categoriser:
        summary += f": {terminal.counted(tally.objects, 'object')}, "
        summary += f"and {terminal.counted(tally.empty, 'photo')} with none"
    written = " and ".join(
        f"'{path}'" for path in (output, None if tally.drawing_error else draw) if path
    )
    terminal.say(f"{summary}. Wrote {written}." if written else f"{summary}.")
    if tally.truncated:
        terminal.warn(
            [
                f"In {terminal.counted(tally.truncated, 'photo')}, more objects were found "
                "than can be listed. Raise --min-confidence, or cut the pictures into pieces."
            ]
        )
    if tally.unreadable:
        terminal.say(f"Error: {tally.unreadable:,} of the photos could not be read.", "red")
    if tally.drawing_error:
        terminal.say(f"Error: Drawing to '{draw}' failed. {tally.drawing_error}.", "red")
    if tally.unreadable or tally.drawing_error:
        raise typer.Exit(1)


def _counted(results: Iterator[Result], tally: _RunTally) -> Iterator[Result]:
    for source, answer in results:
        tally.photos += 1
        if isinstance(answer, Detections):
            tally.truncated += answer.truncated
            tally.objects += len(answer.objects)
            tally.empty += not answer.objects
        yield source, answer


def _detect_in_photos(
    request: DetectRequest,
    photos: list[File],
    save: SaveDrawing | None,
    tally: _RunTally,
) -> Generator[Result, None, None]:
    def process(file: File) -> tuple[Detections | Classification, Pixels | None] | str:
        try:
            file.check_size(MAX_IMAGE_BYTES)
            return request.answer(open_picture(file.read(), name=file.name))
        except (ArchiveError, ImageError, LimitError) as error:
            return str(error)

    for file, outcome in zip(photos, in_order(process, photos), strict=True):
        if isinstance(outcome, str):
            terminal.warn([outcome])
            tally.unreadable += 1
            continue
        answer, drawn = outcome
        if save and drawn is not None:
            tally.save_drawing(partial(save, file.name), drawn)
        yield file.name, answer
