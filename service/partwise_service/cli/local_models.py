"""`partwise train`, `evaluate` and `inspect`."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import partwise
from partwise import drawing
from partwise.arrays import Pixels
from partwise.data import Coordinates, Dataset, ObjectClass, Photo
from partwise.data.images import open_picture
from partwise.errors import BundleError, LabelError, OptionError, TooFewExamplesError
from partwise.evaluation import metrics
from partwise.evaluation.pairing import Pairs, in_model_terms, pair_classes
from partwise.model import Model, load_model
from partwise.options import TrainOptions
from partwise.training import check_trainable
from partwise.video import in_order
from partwise_service.cli import local_terminal as terminal
from partwise_service.cli.local_bundles import is_bundle, open_bundle
from partwise_service.cli.local_labels import describe_labels
from partwise_service.cli.local_photos import Gallery

_PHOTOS_SHOWN = 5


def train(
    labels: Path,
    output: Path,
    options: TrainOptions,
    coordinates: Coordinates | None,
    folders_as_classes: bool,
    as_json: bool,
    previous: Path | None,
) -> None:
    started = time.perf_counter()
    terminal.check_output(output, [labels])
    if output.is_file() and output.stat().st_size and not is_bundle(output):
        raise OptionError(f"'{output}' is not a bundle, and would be lost. Write to another file.")
    earlier = load_model(previous) if previous else None
    if not earlier:
        with suppress(BundleError):  # there may be none to replace
            earlier = load_model(output)
    dataset = _load_labels(labels, coordinates, folders_as_classes or options.kind == "categoriser")
    with terminal.progress_bar("starting") as progress:
        model = partwise.train(dataset, progress=progress, previous=earlier, **asdict(options))
    model.save(output)
    _show_model(model, output, as_json)
    terminal.say(f"Wrote '{output}' in {time.perf_counter() - started:.1f} s.")


def evaluate(
    bundle: Path,
    labels: Path,
    split: str | None,
    min_confidence: float | None,
    coordinates: Coordinates | None,
    folders_as_classes: bool,
    as_json: bool,
) -> None:
    model = open_bundle(bundle)
    dataset = _load_labels(labels, coordinates, folders_as_classes or model.is_categoriser)
    labelled = [photo for photo in dataset.photos if photo.labelled]
    split = split or ("test" if any(photo.split == "test" for photo in labelled) else "all")
    chosen = [photo for photo in labelled if split in ("all", photo.split)]
    if not chosen:
        where = f" in the split '{split}'" if labelled else ". For photos alone, use `detect`"
        raise LabelError(f"'{labels}' has no labelled photos{where}.")
    classes = pair_classes(dataset.classes, model.classes)
    terminal.warn(unscored(dataset.classes, model.classes, classes))
    photos = [in_model_terms(photo, classes) for photo in chosen]

    threshold = model.threshold if min_confidence is None else min_confidence
    pairs = in_order(
        lambda photo: (model.as_judged(photo), model.detect(photo.read(), min_confidence=0)),
        photos,
    )
    scored = [cls for _, cls in classes.values()]
    scores = metrics.evaluate(terminal.tracked(pairs, len(photos), "photos"), scored, threshold)
    seen = model.seen_photos((photo.name, photo.sha256()) for photo in photos)
    if as_json:
        about = {"split": split, "threshold": threshold, "seen_photos": seen}
        terminal.print_json({**about, **asdict(scores)})
    else:
        _print_coverage(model)
        _print_scores(
            f"{terminal.counted(scores.photos, 'photo')} (split: {split})", scores, threshold
        )
    terminal.warn(_seen_warning(seen, len(photos)))


def inspect(
    path: Path,
    preview: Path | None,
    coordinates: Coordinates | None,
    folders_as_classes: bool,
    as_json: bool,
) -> None:
    if not path.exists():
        raise OptionError(f"There is no bundle, folder, zip or label file at '{path}'.")
    if is_bundle(path):
        if preview:
            raise OptionError("--preview draws labels, and a bundle has none. See `detect --draw`.")
        return _show_model(load_model(path), path, as_json)
    dataset = _load_labels(path, coordinates, folders_as_classes)
    summary = describe_labels(dataset)
    try:
        check_trainable(dataset, TrainOptions())
    except TooFewExamplesError as error:
        summary["cannot_train"] = str(error)
        terminal.warn([str(error)])
    if as_json:
        terminal.print_json(summary)
    else:
        _print_labels(summary)
    if preview:
        _draw_previews(dataset, preview)


def _load_labels(path: Path, coordinates: Coordinates | None, folders_as_classes: bool) -> Dataset:
    with terminal.progress_bar("reading labels"):
        dataset = partwise.load_dataset(
            path, coordinates=coordinates, folders_as_classes=folders_as_classes
        )
    terminal.warn(dataset.warnings)
    return dataset


def unscored(
    labelled: Sequence[ObjectClass], learned: Sequence[ObjectClass], pairs: Pairs
) -> Iterator[str]:
    """A warning for each class, and each class's parts, that only one side has."""
    for cls in labelled:
        if cls.name not in pairs:
            yield f"The model has no class '{cls.name}' to score."
    partners = {wanted: own for own, wanted in pairs.values()}
    for cls in learned:
        if cls not in partners:
            yield f"The labels have no class '{cls.name}' to score against."
            continue
        if absent := [part for part in cls.parts if part not in partners[cls].parts]:
            yield f"The labels of '{cls.name}' have no parts {absent} to score against."
        if cls.parts and (extra := [p for p in partners[cls].parts if p not in cls.parts]):
            yield f"The model's '{cls.name}' has no parts {extra} to score."


def _seen_warning(seen: Sequence[str] | None, photos: int) -> Iterator[str]:
    if seen is None:
        yield (
            "This bundle is too old to record its training photos. If any are among these, the "
            "scores are too high."
        )
    elif seen:
        names = ", ".join(map(repr, seen[:_PHOTOS_SHOWN])) + ", …" * (len(seen) > _PHOTOS_SHOWN)
        yield (
            f"The model was trained on {len(seen):,} of these {photos:,} photos ({names}), so the "
            "scores are too high. Score other photos; --json lists all as `seen_photos`."
        )


def _draw_previews(dataset: Dataset, folder: Path) -> None:
    def draw(photo: Photo) -> tuple[str, Pixels]:
        pixels = drawing.pixels_to_draw(open_picture(photo.read(), name=photo.name))
        return photo.name, drawing.draw_labels(pixels, photo, dataset.classes)

    gallery, photos = Gallery(folder, "labels"), dataset.photos
    for name, drawn in terminal.tracked(in_order(draw, photos), len(photos), "photos"):
        gallery.save(name, drawn)
    terminal.say(f"Drew {len(photos):,} photos into '{folder}'. A hollow dot is a hidden part.")


def _show_model(model: Model, path: Path, as_json: bool) -> None:
    options, report, size = asdict(model.options), model.report, path.stat().st_size
    terminal.warn(report.warnings)
    if as_json:
        classes = [{"name": cls.name, "parts": cls.parts} for cls in model.classes]
        about = {"path": str(path), "size_bytes": size, "threshold": model.threshold}
        terminal.print_json(
            {**about, "classes": classes, "options": options, "report": asdict(report)}
        )
        return
    defaults = asdict(TrainOptions())
    rows = [
        (name, ", ".join(value) if isinstance(value, tuple) else str(value))
        for name, value in model.options.in_effect().items()
        if name in ("kind", "preset", "basis") or value != defaults[name]
    ]
    title = f"'{path}': {size / 1e6:.1f} MB, trained on {report.training_photos} photos"
    terminal.print_table(title, ("option", "value"), rows)
    _print_coverage(model)
    if held_out := report.held_out.photos:
        title = f"{held_out} training photos, each scored by classifiers fitted without it"
        _print_scores(title, report.held_out, model.threshold)


def _print_coverage(model: Model) -> None:
    if coverage := model.report.coverage:
        note = "Other objects may be missed. Sizes are for photos like the labelled ones."
        terminal.print_table("What the model covers", ("class",), zip(coverage), note)


def _print_scores(title: str, scores: metrics.Evaluation, threshold: float) -> None:
    figures = ("found", "missed", "false_alarms", "box_ap50", "keypoint_ap", "pck")
    named: list[tuple[str, object]] = [(cls.name, cls) for cls in scores.classes]
    terminal.print_table(
        title,
        ("class", "found", "missed", "false alarms", "box AP50", "keypoint AP", "PCK"),
        [
            (name, *(getattr(result, figure) for figure in figures))
            for name, result in named + [("(all)", scores)] * (len(named) > 1)
        ],
        f"F1 is {scores.f1:.3f} at the threshold {threshold:.2f}.",
    )
    parts = [
        (cls.name, part.name, part.labelled, part.visible, part.error_px, part.error_share)
        for cls in scores.classes
        for part in cls.parts
    ]
    if parts:
        columns = ("class", "part", "labelled", "visible", "pixels", "share of size")
        terminal.print_table("Median error of each part", columns, parts)
    terminal.print_table(
        "Worst photos",
        ("photo", "missed", "false alarms", "worst part", "share of size"),
        [
            (
                photo.name,
                photo.missed,
                photo.false_alarms,
                photo.worst_part,
                photo.worst_error_share if photo.worst_part else None,
            )
            for photo in scores.worst_photos[:_PHOTOS_SHOWN]
        ],
    )


def _print_labels(summary: dict[str, Any]) -> None:
    splits = ", ".join(f"{count:,} {split}" for split, count in summary["splits"].items())
    terminal.print_table(
        f"{summary['images']:,} photos ({splits}) with {summary['objects']:,} objects",
        ("class", "objects", "photos", "parts", "least px", "median px", "most px"),
        [
            (
                *(cls["name"], cls["objects"], cls["images"], len(cls["parts"])),
                *(cls["size_px"] or [None] * 3),
            )
            for cls in summary["classes"]
        ],
        f"{summary['clutter_images']:,} photos hold no object, and "
        f"{summary['unlabelled_images']:,} are not labelled.",
    )
    parts = [(cls["name"], *part.values()) for cls in summary["classes"] for part in cls["parts"]]
    if parts:
        terminal.print_table("Parts", ("class", "part", "visible", "hidden", "unlabelled"), parts)
