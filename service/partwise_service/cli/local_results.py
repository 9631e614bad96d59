"""Writes the results of `partwise detect`, as they arrive, in the format that was asked for."""

import json
import posixpath
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from pathlib import Path
from typing import Any

from partwise import outputs
from partwise.data.dataset import ObjectClass
from partwise.data.files import safe_path
from partwise.errors import LabelError, OptionError
from partwise.model import Model
from partwise.outputs.table import Source, check_holds_plane
from partwise.results import Classification, Detections
from partwise.saving import replacing
from partwise_service.cli import local_terminal as terminal

Result = tuple[Source, Detections | Classification]

_BY_SUFFIX = {".json": "json", ".csv": "csv", ".tps": "tps"}
_HDF5_BY_SUFFIX = {".h5": "h5", ".hdf5": "h5", ".slp": "slp"}


@dataclass(frozen=True)
class ResultWriter:
    """How to write results. With no `format`, they are shown as a table."""

    format: str | None
    individuals: int | None
    coco_file: Path | None
    source: str = "photo"  # or "frame"
    image_ids: dict[Source, Source] = field(default_factory=dict)
    plane: bool = False  # results have millimetres

    @classmethod
    def from_flags(
        cls,
        format: str | None,
        as_json: bool,
        output: Path | None,
        individuals: int | None,
        coco_file: Path | None,
        into_folder: bool = False,
    ) -> "ResultWriter":
        if as_json and format not in (None, "json", "coco", "roboflow"):
            raise OptionError(f"--json and --format {format} don't go together. Leave one out.")
        format = format or ("json" if as_json else None)
        suffix = output.suffix.lower() if output else ""
        if named := _HDF5_BY_SUFFIX.get(suffix):
            if format not in (None, named, "deeplabcut" if named == "h5" else None):
                raise OptionError(
                    f"'{output}' would not hold what its name says. Change its ending."
                )
            format = named
        if format in ("h5", "slp") and not output:
            raise OptionError(f"--format {format} is not text. Give --output a file for it.")
        if output and not (format := format or _BY_SUFFIX.get(suffix)) and not into_folder:
            raise OptionError(
                f"The name '{output}' tells no format. End it in .json, .csv, .tps, .h5 or .slp, "
                "or give --format. For pictures, use --draw."
            )
        if coco_file and format != "coco":
            raise OptionError("--image-ids needs --format coco.")
        return cls(format, individuals, coco_file)

    def with_plane(self, plane: bool) -> "ResultWriter":
        if plane:
            check_holds_plane(self.format)
        return replace(self, plane=plane)

    def for_photos(self, names: Sequence[str]) -> "ResultWriter":
        return (
            replace(self, image_ids=_image_ids(self.coco_file, names)) if self.coco_file else self
        )

    def check(self, model: Model, classes: Sequence[ObjectClass]) -> None:
        if model.is_categoriser and self.format not in (None, "json", "csv"):
            raise OptionError("A categoriser names whole photos; use --format json or csv.")
        if self.source == "frame" and (self.format == "tps" or self.coco_file):
            raise OptionError("TPS and --image-ids are for photos. For a video, use csv or json.")
        if self.source == "photo" and self.format in ("h5", "slp"):
            raise OptionError("HDF5 and SLEAP files are written for videos. For photos, use csv.")
        if self.source == "photo" and (self.individuals or 1) > 1 and self.format != "deeplabcut":
            raise OptionError("For photos, --individuals needs --format deeplabcut.")
        if self.format == "tps" and (len(classes) > 1 or not classes[0].parts):
            raise OptionError("A TPS file holds one class that has parts. Choose it with --class.")

    def leaves_terminal(self, output: Path | None) -> bool:
        """Whether a progress bar may show. It would tangle with rows on the same terminal."""
        return bool(output or not self.format or not sys.stdout.isatty())

    def write(
        self,
        results: Iterable[tuple[Any, Any]],
        model: Model,
        classes: Sequence[ObjectClass],
        output: Path | None,
        names: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        """To `output`, or else to standard output. A categoriser's results are Classifications."""
        if self.format == "csv" and model.is_categoriser:
            pieces = outputs.classifications_to_csv(results, self.source)
        elif self.format == "csv":
            pieces = outputs.to_csv(
                results,
                self.source,
                plane=self.plane,
                turned=bool(model.turned_classes),
                tracks=self.source == "frame",
            )
        elif self.format == "deeplabcut" and names:
            pieces = outputs.to_deeplabcut(results, classes, names)
        elif self.format == "deeplabcut":
            counts = self.expected_counts(model, classes)
            pieces = outputs.to_deeplabcut(_noting_extras(results, counts), classes, counts)
        elif self.format == "tps":
            pieces = outputs.to_tps(results)
        else:
            pieces = _json_list(
                entry for source, answer in results for entry in self._json(source, answer, model)
            )
        encoded = (piece.encode(errors="replace") for piece in pieces)
        if output:
            with replacing(output) as draft, draft.open("wb") as file:
                file.writelines(encoded)
        else:
            sys.stdout.buffer.writelines(encoded)
            sys.stdout.buffer.flush()

    def expected_counts(self, model: Model, classes: Sequence[ObjectClass]) -> dict[str, int]:
        return {cls.name: self.individuals or model.expected_counts[cls.name] for cls in classes}

    def _json(
        self, source: Source, answer: Detections | Classification, model: Model
    ) -> list[dict[str, Any]]:
        if isinstance(answer, Classification):
            return [{self.source: source, **outputs.classification_to_json(answer)}]
        if self.format == "coco":
            return outputs.to_coco(answer, model.classes, self.image_ids.get(source, source))
        if self.format == "roboflow":
            return [{self.source: source, **outputs.to_roboflow(answer, model.classes)}]
        return [{self.source: source, **outputs.to_json(answer)}]


def _noting_extras(
    results: Iterable[tuple[Source, Detections]], individuals: Mapping[str, int]
) -> Iterator[tuple[Source, Detections]]:
    crowded = 0
    for source, found in results:
        crowded += bool(Counter(each.class_name for each in found.objects) - Counter(individuals))
        yield source, found
    if crowded:
        terminal.warn(
            [
                f"{crowded:,} photos show more of a class than the table has columns for, and only "
                "the best were written. Raise --individuals to keep more."
            ]
        )


def print_results(results: Sequence[Result], plane: bool = False) -> None:
    """A row an object, or a photo's likeliest class."""
    rows: list[Sequence[terminal.Cell]] = []
    columns: tuple[str, ...] = ("photo", "class", "confidence")
    unit = ", mm" if plane else ""
    for source, answer in results:
        if isinstance(answer, Classification):
            rows.append((source, answer.classes[0].class_name, answer.classes[0].confidence))
            continue
        columns = (*columns[:3], f"x{unit}", f"y{unit}", "angle", "scale", "parts seen", "visible")
        rows += [
            (
                *(source, found.class_name, found.confidence),
                *(astuple(found.plane) if found.plane else map(round, astuple(found.pose)[:3])),
                found.pose.scale,
                f"{sum(part.seen for part in found.parts)} of {len(found.parts)}",
                found.visible_share,
            )
            for found in answer.objects
        ] or [(source, *[None] * 8)]
    terminal.print_table("Results", columns, rows)


def _json_list(entries: Iterable[object]) -> Iterator[str]:
    """One JSON list, with an entry a line."""
    yield "["
    for number, entry in enumerate(entries):
        yield (",\n" if number else "\n") + json.dumps(entry)
    yield "\n]\n"


def _image_ids(coco_file: Path, names: Sequence[str]) -> dict[Source, Source]:
    """Each photo's id in a COCO file: by its base name or, where several share that, its path."""
    by_base = defaultdict(list)
    try:
        for image in json.loads(coco_file.read_bytes())["images"]:
            path = safe_path(image["file_name"])
            by_base[posixpath.basename(path)].append((f"/{path}", image["id"]))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise LabelError(f"'{coco_file}' is not a COCO file with `images` in it.") from error
    ids: dict[Source, Source] = {}
    for name in names:
        path = f"/{safe_path(name)}"
        listed = by_base[posixpath.basename(path)]
        if len(listed) > 1:
            listed = [each for each in listed if each[0].endswith(path) or path.endswith(each[0])]
        if len(listed) != 1:
            raise LabelError(
                f"'{coco_file}' lists '{name}' {len(listed)} times, so its id is unknown. "
                "Give only the photos that the file lists."
            )
        ids[name] = listed[0][1]
    return ids
