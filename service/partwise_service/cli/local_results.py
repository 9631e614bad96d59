"""Writes the results of `partwise detect`, as they arrive, in the format that was asked for."""

import json
import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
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
from partwise_service.cli import local_terminal as terminal

Result = tuple[Source, Detections | Classification]

_BY_SUFFIX = {".json": "json", ".csv": "csv", ".tps": "tps"}


@dataclass(frozen=True)
class ResultWriter:
    """How to write results. With no `format`, they are shown as a table."""

    format: str | None
    individuals: int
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
        individuals: int,
        coco_file: Path | None,
    ) -> "ResultWriter":
        if as_json and format not in (None, "json", "coco", "roboflow"):
            raise OptionError(f"--json and --format {format} don't go together. Leave one out.")
        format = format or ("json" if as_json else None)
        if output and not (format := format or _BY_SUFFIX.get(output.suffix.lower())):
            raise OptionError(
                f"The name '{output}' tells no format. End it in .json, .csv or .tps, or give "
                "--format. For pictures, use --draw."
            )
        if coco_file and format != "coco":
            raise OptionError("--image-ids needs --format coco.")
        if individuals > 1 and format != "deeplabcut":
            raise OptionError("--individuals needs --format deeplabcut.")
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
        if self.format == "tps" and (len(classes) > 1 or not classes[0].parts):
            raise OptionError("A TPS file holds one class that has parts. Choose it with --class.")

    def encode(
        self, results: Iterable[tuple[Any, Any]], model: Model, classes: Sequence[ObjectClass]
    ) -> Iterator[bytes]:
        """The whole file, in pieces. A categoriser's results are Classifications."""
        named = model.is_categoriser
        if self.format == "csv":
            pieces = (
                outputs.classifications_to_csv(results, self.source)
                if named
                else outputs.to_csv(results, self.source, plane=self.plane)
            )
        elif self.format == "deeplabcut":
            pieces = outputs.to_deeplabcut(self._noting_extras(results), classes, self.individuals)
        elif self.format == "tps":
            pieces = outputs.to_tps(results)
        else:
            pieces = _json_list(
                entry for source, answer in results for entry in self._json(source, answer, model)
            )
        return (piece.encode(errors="replace") for piece in pieces)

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
        self, results: Iterable[tuple[Source, Detections]]
    ) -> Iterator[tuple[Source, Detections]]:
        crowded = 0
        for source, found in results:
            counts = Counter(each.class_name for each in found.objects)
            crowded += max(counts.values(), default=0) > self.individuals
            yield source, found
        if crowded:
            terminal.warn(
                [
                    f"{crowded:,} {self.source}s show more than {self.individuals} of a class, and "
                    "only the best were written. Raise --individuals to keep more."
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
