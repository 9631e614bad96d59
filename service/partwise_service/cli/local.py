"""The commands that need no server: their flags are here, and their work is imported on demand."""

import inspect as introspection
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import Field, fields
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer

from partwise.devices import on_gpu
from partwise.errors import OptionError, PartwiseError
from partwise.experiments import EXPERIMENTS
from partwise.options import Kind, TrainOptions
from partwise.threads import limit_thread_pools

commands = typer.Typer()

Format = Literal["json", "csv", "coco", "roboflow", "deeplabcut", "tps", "h5", "slp"]
Split = Literal["train", "valid", "test", "all"]
Coordinates = Literal["upright", "stored"]

ModelArgument = Annotated[Path, typer.Argument(help="A bundle, from `partwise train`.")]
LabelsArgument = Annotated[
    Path, typer.Argument(help="Photos with labels: a folder, a zip or a label file.")
]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON, not tables.")]
CoordinatesFlag = Annotated[
    Coordinates | None,
    typer.Option(help="Which pixels of EXIF-turned photos were labelled, if that is unclear."),
]
FoldersFlag = Annotated[
    bool,
    typer.Option(
        "--folders-as-classes",
        help="With no label file, label each photo with its folder's name, as a categoriser does.",
    ),
]
FramesFlag = Annotated[
    str | None,
    typer.Option(metavar="START:STOP", help="Take a video's frames from START up to STOP."),
]
ConfidenceFlag = Annotated[
    float | None,
    typer.Option(min=0, max=1, help="Count objects from here up. By default, the model's own."),
]


@contextmanager
def running() -> Iterator[None]:
    """End with a message and status 1, not a traceback, on an error that the user can mend."""
    from partwise_service.cli.local_terminal import say

    try:
        limit_thread_pools()
        yield
    except BrokenPipeError:
        raise  # the reader has had enough, as `head` does; Typer ends quietly
    except (PartwiseError, OSError, MemoryError) as error:
        message = str(error)
        if isinstance(error, MemoryError):
            message = "partwise ran out of memory. Give it more, or use fewer or smaller photos."
        if isinstance(error, OSError) and error.strerror:
            message = f"'{error.filename or 'The output'}': {error.strerror}."
        say(f"Error: {message}", "red")
        raise typer.Exit(1) from error


def _flag(option: Field[Any]) -> introspection.Parameter:
    """A training option as a flag. One that takes a list takes names with commas between."""
    annotation: Any = option.type
    description, default = option.metadata["description"], option.default
    if get_origin(annotation) is tuple:
        if names := get_args(get_args(annotation)[0]):
            description += f" From: {', '.join(names)}."
        annotation, default = list[str], list(getattr(TrainOptions, option.name))
    elif get_origin(annotation) is Literal:
        description += f" One of: {', '.join(get_args(annotation))}."
    if len(kinds := option.metadata["kinds"]) < len(get_args(Kind)):
        description += f" For --kind {', '.join(kinds)}."
    flag = typer.Option(
        help=description,
        metavar=None if annotation in (bool, int, float) else "NAME",
    )
    keyword = introspection.Parameter.KEYWORD_ONLY
    return introspection.Parameter(
        option.name, keyword, default=default, annotation=Annotated[annotation, flag]
    )


def _with_training_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of `TrainOptions` in place of the command's `**options`."""
    *own, _ = introspection.signature(command).parameters.values()
    parameters = [*own, *map(_flag, fields(TrainOptions))]
    command.__signature__ = introspection.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


@commands.command()
@_with_training_flags
def train(
    labels: LabelsArgument,
    output: Annotated[Path, typer.Option("--output", "-o", help="The bundle to write.")] = Path(
        "model.safetensors"
    ),
    coordinates: CoordinatesFlag = None,
    folders: FoldersFlag = False,
    as_json: JsonFlag = False,
    previous: Annotated[
        Path | None,
        typer.Option(help="Keep this bundle's zero for `pose`. By default, the one it replaces."),
    ] = None,
    **options: Any,
) -> None:
    """Train a model on labelled photos."""
    with running():
        from partwise_service.cli import local_models

        chosen = {
            name: _split_names(value) if isinstance(value, list) else value
            for name, value in options.items()
        }
        local_models.train(
            labels,
            output,
            TrainOptions.from_keywords(**chosen),
            coordinates,
            folders,
            as_json,
            previous,
        )


@commands.command()
def detect(
    model: ModelArgument,
    photos: Annotated[list[Path], typer.Argument(help="Photos, folders and zips; or videos.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="The file for the results; for several videos, a folder."
        ),
    ] = None,
    format: Annotated[
        Format | None,
        typer.Option(help="By default it follows the output's name, such as .json or .csv."),
    ] = None,
    as_json: JsonFlag = False,
    draw: Annotated[
        Path | None,
        typer.Option(help="Draw the results into this folder or, for a video, this .mp4 file."),
    ] = None,
    layers: Annotated[
        str | None,
        typer.Option(help="What to draw, from heat, parts, groups and objects (the default)."),
    ] = None,
    min_confidence: ConfidenceFlag = None,
    object_size: Annotated[
        str | None,
        typer.Option(metavar="MIN,MAX", help="Objects' lengths in pixels, if not as in training."),
    ] = None,
    region: Annotated[
        str | None,
        typer.Option(metavar="X,Y,W,H", help="Seek only objects whose middle lies in this box."),
    ] = None,
    calibration: Annotated[
        Path | None, typer.Option(help="From `partwise calibrate`: also give millimetres.")
    ] = None,
    camera_matrix: Annotated[
        str | None,
        typer.Option(metavar="FX,0,CX,…", help="For 3-D poses: the photos' camera, by rows."),
    ] = None,
    distortion: Annotated[
        str | None,
        typer.Option(metavar="K1,K2,P1,…", help="That camera's, as OpenCV gives it."),
    ] = None,
    class_name: Annotated[
        str | None, typer.Option("--class", help="Report this class alone.")
    ] = None,
    individuals: Annotated[
        int | None,
        typer.Option(min=1, max=2000, help="How many of a class to follow, if not as labelled."),
    ] = None,
    frames: FramesFlag = None,
    smooth: Annotated[
        int | None, typer.Option(min=1, help="Average each track over this odd number of frames.")
    ] = None,
    review: Annotated[
        Path | None, typer.Option(help="Save a video's most doubtful frames in this zip.")
    ] = None,
    image_ids: Annotated[
        Path | None, typer.Option(help="For coco: the label file whose image ids to use.")
    ] = None,
) -> None:
    """Find objects and their parts in photos, or follow them through videos."""
    with running(), on_gpu():
        from partwise_service.cli import local_detect, local_results, local_video

        videos = local_video.list_videos(photos)
        into_folders = bool(videos) and (len(videos) > 1 or videos != photos)
        if not videos and (frames or smooth or review):
            raise OptionError("--frames, --smooth and --review are for videos.")
        if layers and not draw:
            raise OptionError("--layers chooses what --draw draws. Give --draw too.")
        drawn = _split_names([layers or "objects"]) if draw else None
        request = local_detect.DetectRequest.from_flags(
            model, min_confidence, object_size, class_name, drawn
        ).gauging(region, calibration)
        if videos and (camera_matrix or distortion):
            raise OptionError("--camera-matrix and --distortion are for photos.")
        request = request.through(camera_matrix, distortion)
        writer = local_results.ResultWriter.from_flags(
            format, as_json, output, individuals, image_ids, into_folders
        ).with_plane(bool(calibration))
        inputs = [model, *photos, *filter(None, [image_ids, calibration])]
        if not videos:
            return local_detect.detect(request, photos, writer, output, draw, inputs)
        wanted = local_video.VideoRequest(*local_video.parse_range(frames), smooth)
        targets = local_video.Targets(output, draw, review)
        local_video.detect(
            request, wanted, videos, writer, targets, inputs, into_folders=into_folders
        )


@commands.command(name="frames")
def pick_frames(
    videos: Annotated[list[Path], typer.Argument(help="Videos, or folders of them.")],
    count: Annotated[int, typer.Option("--count", "-n", help="How many of each video.")] = 20,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to fill.")] = Path(
        "frames"
    ),
    frames: FramesFlag = None,
) -> None:
    """Save the frames of videos that differ most, as photos to label."""
    with running():
        from partwise_service.cli import local_video

        local_video.save_frames(videos, count, output, frames)


@commands.command()
def evaluate(
    model: ModelArgument,
    labels: LabelsArgument,
    split: Annotated[
        Split | None, typer.Option(help="By default the test split, or all if there is none.")
    ] = None,
    min_confidence: ConfidenceFlag = None,
    coordinates: CoordinatesFlag = None,
    folders: FoldersFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Score a model against labelled photos."""
    with running(), on_gpu():
        from partwise_service.cli import local_models

        local_models.evaluate(model, labels, split, min_confidence, coordinates, folders, as_json)


@commands.command()
def inspect(
    path: Annotated[Path, typer.Argument(help="A bundle, a video, or photos with labels.")],
    preview: Annotated[
        Path | None, typer.Option(help="Draw the labels on their photos, into this folder.")
    ] = None,
    coordinates: CoordinatesFlag = None,
    folders: FoldersFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Show what a bundle, a video or a set of labels holds."""
    with running():
        from partwise_service.cli import local_models, local_video

        if local_video.is_video(path):
            return local_video.describe(path, as_json)
        local_models.inspect(path, preview, coordinates, folders, as_json)


@commands.command()
def calibrate(
    photo: Annotated[Path | None, typer.Argument(help="A photo from the camera.")] = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write.")] = Path(
        "calibration.json"
    ),
    board: Annotated[
        str | None, typer.Option(metavar="9x7", help="The squares of the board in the photo.")
    ] = None,
    square_mm: Annotated[float | None, typer.Option(help="The side of one square.")] = None,
    marker_mm: Annotated[
        float | None, typer.Option(help="For a ChArUco board: the side of one marker.")
    ] = None,
    dictionary: Annotated[
        str | None, typer.Option(help="Of its markers; by default 4X4_250.")
    ] = None,
    pairs: Annotated[
        Path | None, typer.Option(help="A CSV file of points: x, y in pixels, then x, y in mm.")
    ] = None,
    size: Annotated[
        str | None, typer.Option(metavar="1920x1080", help="With pairs, in place of a photo.")
    ] = None,
) -> None:
    """Calibrate a plane in millimetres, from a board or from pairs of points."""
    with running():
        from partwise_service.calibrations import inputs
        from partwise_service.cli import local_terminal as terminal

        terminal.check_output(output, filter(None, [photo, pairs]))
        plane = inputs.calibrate(
            photo,
            pairs.read_bytes() if pairs else None,
            board=board,
            square_mm=square_mm,
            marker_mm=marker_mm,
            dictionary=dictionary,
            size=size,
        )
        plane.save(output)
        error = (
            "so few can't show its error"
            if plane.error_mm is None
            else f"its error is {plane.error_mm:.2g} mm, or {plane.error_px:.2f} px"
        )
        terminal.say(f"Wrote '{output}' from {plane.points} points; {error}.")


@commands.command()
def experiment(
    name: Annotated[str, typer.Argument(help=f"One of: {', '.join(EXPERIMENTS)}.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The folder for NAME.md and NAME.png.")
    ] = Path("experiments"),
    data: Annotated[
        Path | None, typer.Option(help="Labelled photos, for an experiment that takes them.")
    ] = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same figures.")] = 0,
    quick: Annotated[
        bool, typer.Option("--quick", help="A tiny run, which shows only that it works.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Rerun an experiment, and write its table and plot."""
    with running():
        from partwise.experiments import run_experiment
        from partwise_service.cli import local_terminal as terminal

        with terminal.progress_bar(f"running {name}"):
            table = run_experiment(name, output, data=data, seed=seed, quick=quick)
        if as_json:
            terminal.print_json({"title": table.title, "rows": table.records(), "note": table.note})
        else:
            terminal.print_table(table.title, table.columns, table.rows, table.note)
        terminal.say(f"Wrote {output / name}.md and {output / name}.png.")


def _split_names(values: list[str]) -> list[str]:
    return [name.strip() for value in values for name in value.split(",")]
