"""Tells each file's format from its content, and hands it to that format's reader."""

import json
import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from partwise.data.files import File, common_folder, suffix_of
from partwise.data.formats import (
    coco,
    cvat,
    deeplabcut,
    geometry,
    imglab,
    label_studio,
    labelme,
    tps,
    voc,
    yolo,
)
from partwise.data.formats.sheet import Sheet
from partwise.data.formats.values import decode_text, reading
from partwise.data.notes import Notes
from partwise.data.splits import splits_in_name
from partwise.errors import LabelError, LimitError
from partwise.limits import MAX_LABEL_FILE_BYTES, MAX_OBJECTS, MAX_YAML_BYTES

FORMAT_NAMES = (
    "COCO, YOLO, CVAT XML, Label Studio JSON, LabelMe, Pascal VOC, imglab XML, DeepLabCut CSV, TPS"
)
LABEL_SUFFIXES = (".json", ".xml", ".csv", ".tsv", ".tps")
YAML_SUFFIXES = (".yaml", ".yml")

_LEADING_BYTES = b"\xef\xbb\xbf\xff\xfe\0 \t\r\n"  # byte-order marks and white space
_ARRAY_START = re.compile(r"\s*\[\s*(?=\{)")
_AFTER_ITEM = re.compile(r"\s*(?:(,)\s*|\]\s*\Z)")


@dataclass
class LabelFiles:
    """Everything that the files beside the photos say."""

    sheets: list[Sheet] = field(default_factory=list)
    geometries: list[geometry.Geometry] = field(default_factory=list)
    photo_lists: dict[str, list[str]] = field(default_factory=dict)  # such as test.txt, by file
    unknown: list[str] = field(default_factory=list)


def is_yolo_config(name: str) -> bool:
    return suffix_of(name) in YAML_SUFFIXES or posixpath.basename(name).lower() in yolo.NAME_LISTS


def read_label_files(files: Iterable[File], notes: Notes, chosen: str | None = None) -> LabelFiles:
    """Read those of `files` that may hold labels. The one named `chosen` may have any extension."""
    reader = _Reader(notes)
    # YOLO's text files can't be read without the config that may follow them.
    for file in sorted(files, key=lambda file: not is_yolo_config(file.name)):
        wanted = suffix_of(file.name) in (*LABEL_SUFFIXES, ".txt") or is_yolo_config(file.name)
        if wanted or file.name == chosen:
            is_yaml = suffix_of(file.name) in YAML_SUFFIXES
            file.check_size(MAX_YAML_BYTES if is_yaml else MAX_LABEL_FILE_BYTES)
            with reading(f"'{file.name}'"):
                if reader.read(file):
                    continue
        reader.found.unknown.append(file.name)
    return reader.finish()


def _array_items(text: str) -> Iterator[Any]:
    """A JSON array's items one by one, as a Label Studio export parsed whole is very large."""
    decoder, position = json.JSONDecoder(), text.index("{")
    while True:
        item, position = decoder.raw_decode(text, position)
        if not (after := _AFTER_ITEM.match(text, position)):
            raise json.JSONDecodeError("Expecting ',' or a final ']'", text, position)
        yield item
        if not after[1]:
            return
        position = after.end()


class _Reader:
    """Each method that reads returns whether it knew the file's format."""

    def __init__(self, notes: Notes) -> None:
        self.notes = notes
        self.found = LabelFiles()
        self.yolo_configs: list[yolo.Config] = []
        self.yolo_sheets: list[Sheet] = []
        self.n_objects = 0

    def read(self, file: File) -> bool:
        data, suffix = file.read(), suffix_of(file.name)
        start = data[:4096].lstrip(_LEADING_BYTES)[:1]
        if suffix in YAML_SUFFIXES:
            return self._read_yaml(data, file.name)
        if start == b"<" or (suffix == ".xml" and start not in (b"{", b"[")):
            return self._read_xml(data, file.name)
        if suffix == ".json" or (start in (b"{", b"[") and suffix not in (".txt", ".csv")):
            return self._read_json(data, file)
        return self._read_text(decode_text(data), file.name)

    def finish(self) -> LabelFiles:
        # Empty text files mean photos without objects only among other signs of YOLO.
        if self.yolo_configs or any(sheet.entries[0].marks for sheet in self.yolo_sheets):
            self.found.sheets += self.yolo_sheets
        else:
            self.found.unknown += [sheet.file for sheet in self.yolo_sheets]
        return self.found

    def _keep(self, sheet: Sheet | None) -> bool:
        if sheet:
            self.found.sheets.append(self._counted(sheet))
        return True

    def _counted(self, sheet: Sheet) -> Sheet:
        self.n_objects += sum(len(entry.marks) or 1 for entry in sheet.entries)
        if self.n_objects > MAX_OBJECTS:
            raise LimitError(f"the labels pass the limit of {MAX_OBJECTS:,} objects. Use fewer.")
        return sheet

    def _read_json(self, data: bytes, file: File) -> bool:
        try:
            text = data.decode(json.detect_encoding(data))
            if _ARRAY_START.match(text):
                return self._read_records(_array_items(text), file.name)
            return self._read_document(json.loads(text), file)
        except UnicodeDecodeError:
            raise LabelError("it is not in UTF-8, as JSON must be. Save it as UTF-8.") from None
        except json.JSONDecodeError as error:
            raise LabelError(f"it is cut off or is not JSON ({error}). Export it again.") from None

    def _read_records(self, records: Iterator[Any], name: str) -> bool:
        first = next(records)
        return label_studio.recognises(first) and self._keep(
            label_studio.read(chain([first], records), name, self.notes)
        )

    def _read_document(self, document: Any, file: File) -> bool:
        if coco.recognises(document):
            return self._keep(coco.read(document, file.name, self.notes))
        if labelme.recognises(document):
            return self._keep(labelme.read(document, file, self.notes))
        if label_studio.recognises(document):
            return self._keep(label_studio.read([document], file.name, self.notes))
        if geometry.recognises(document):
            self.found.geometries.append(geometry.read(document, file.name))
            return True
        return False

    def _read_xml(self, data: bytes, name: str) -> bool:
        from defusedxml import DefusedXmlException, ElementTree

        try:
            root = ElementTree.fromstring(data.lstrip())
        except DefusedXmlException:
            raise LabelError("it declares XML entities, which aren't read. Remove them.") from None
        except (ElementTree.ParseError, LookupError) as error:
            raise LabelError(f"it is cut off or is not XML ({error}). Export it again.") from None
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]  # without its namespace
        readers = {"annotations": cvat.read, "annotation": voc.read, "dataset": imglab.read}
        if root.tag in readers:
            return self._keep(readers[root.tag](root, name, self.notes))
        return root.tag == "View" and self._keep(label_studio.read_config(root, name))

    def _read_yaml(self, data: bytes, name: str) -> bool:
        import yaml

        try:
            # Every value stays text, so that the classes "no" and "007" keep their names.
            document: Any = yaml.load(data, yaml.BaseLoader)
        except yaml.YAMLError as error:
            if b"names" not in data:  # some other tool's settings
                return False
            raise LabelError(f"it is not YAML ({' '.join(str(error).split())}).") from None
        return yolo.recognises_config(document) and self._keep_config(
            yolo.read_config(document, name)
        )

    def _keep_config(self, config: yolo.Config) -> bool:
        self.yolo_configs.append(config)
        self.yolo_sheets.append(config.sheet())
        return True

    def _read_text(self, text: str, name: str) -> bool:
        if is_yolo_config(name):
            return self._keep_config(yolo.read_name_list(text, name))
        if tps.recognises(text):
            return self._keep(tps.read(text, name, self.notes))
        if deeplabcut.recognises(text):
            return self._keep(deeplabcut.read(text, name, self.notes))
        if suffix_of(name) != ".txt":
            return False
        if yolo.recognises(text, name):
            sheet = yolo.read(text, name, self._config_for(name), self.notes)
            self.yolo_sheets.append(self._counted(sheet))
        elif splits_in_name(name)[-1]:
            self.found.photo_lists[name] = [line for line in text.splitlines() if line.strip()]
        else:
            return False
        return True

    def _config_for(self, name: str) -> yolo.Config:
        """The nearest data.yaml, or failing that the nearest list of names."""
        ranked = {
            config.file: (
                suffix_of(config.file) in YAML_SUFFIXES,
                len(common_folder([config.file, name])),
            )
            for config in self.yolo_configs
        }
        top = max(ranked.values(), default=None)
        best = [config for config in self.yolo_configs if ranked[config.file] == top]
        for other in best[1:]:
            if (other.classes, other.keypoint_shape) != (best[0].classes, best[0].keypoint_shape):
                raise LabelError(
                    f"'{best[0].file}' and '{other.file}' give it different classes. Keep one."
                )
        return best[0] if best else yolo.Config()
