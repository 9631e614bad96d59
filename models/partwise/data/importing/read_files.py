"""Tells each file's format from its content, and hands it to that format's reader."""

import json
import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import yaml
from defusedxml import DefusedXmlException, ElementTree

from partwise.data.files import File, common_folder, suffix_of
from partwise.data.importing.formats import (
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
from partwise.data.importing.records import LabelFile
from partwise.data.importing.splits import splits_in_name
from partwise.data.importing.values import decode_text, reading
from partwise.data.warning_log import WarningLog
from partwise.errors import LabelError, LimitError
from partwise.limits import MAX_LABEL_FILE_BYTES, MAX_OBJECTS, MAX_YAML_BYTES

FORMAT_NAMES = (
    "COCO, YOLO, CVAT XML, Label Studio JSON, LabelMe, Pascal VOC, imglab XML, DeepLabCut CSV, TPS"
)
LABEL_SUFFIXES = (".json", ".xml", ".csv", ".tsv", ".tps")
YAML_SUFFIXES = (".yaml", ".yml")

_ARRAY_START = re.compile(r"\s*\[\s*(?=\{)")
_AFTER_ITEM = re.compile(r"\s*(?:(,)\s*|\]\s*\Z)")


@dataclass
class ReadFiles:
    """Everything that the files beside the photos say."""

    label_files: list[LabelFile] = field(default_factory=list)
    geometries: list[geometry.Geometry] = field(default_factory=list)
    photo_lists: dict[str, list[str]] = field(default_factory=dict)  # such as test.txt, by file
    unknown: list[str] = field(default_factory=list)


def is_yolo_config(name: str) -> bool:
    return suffix_of(name) in YAML_SUFFIXES or posixpath.basename(name).lower() in yolo.NAME_LISTS


def read_files(files: Iterable[File], log: WarningLog, chosen: str | None = None) -> ReadFiles:
    """Read those of `files` that may hold labels. The one named `chosen` may have any extension."""
    reader = _FileReader(log)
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


class _FileReader:
    """Each method that reads returns whether it knew the file's format."""

    def __init__(self, log: WarningLog) -> None:
        self.log = log
        self.found = ReadFiles()
        self.yolo_configs: list[yolo.YoloConfig] = []
        self.yolo_files: list[LabelFile] = []
        self.n_objects = 0

    def read(self, file: File) -> bool:
        text, suffix = decode_text(file.read()), suffix_of(file.name)
        start = text[:4096].lstrip()[:1]
        if suffix in YAML_SUFFIXES:
            return self._read_yaml(text, file.name)
        if start == "<" or (suffix == ".xml" and start not in ("{", "[")):
            return self._read_xml(text, file.name)
        if suffix == ".json" or (start in ("{", "[") and suffix not in (".txt", ".csv")):
            return self._read_json(text, file)
        return self._read_text(text, file.name)

    def finish(self) -> ReadFiles:
        # Empty text files mean photos without objects only among other signs of YOLO.
        if self.yolo_configs or any(parsed.records[0].labels for parsed in self.yolo_files):
            self.found.label_files += self.yolo_files
        else:
            self.found.unknown += [parsed.file for parsed in self.yolo_files]
        return self.found

    def _keep(self, parsed: LabelFile | None) -> bool:
        if parsed:
            self.found.label_files.append(self._counted(parsed))
        return True

    def _counted(self, parsed: LabelFile) -> LabelFile:
        self.n_objects += sum(len(record.labels) or 1 for record in parsed.records)
        if self.n_objects > MAX_OBJECTS:
            raise LimitError(f"the labels pass the limit of {MAX_OBJECTS:,} objects. Use fewer.")
        return parsed

    def _read_json(self, text: str, file: File) -> bool:
        try:
            if _ARRAY_START.match(text):
                items = _array_items(text)
                if not label_studio.recognises(first := next(items)):
                    return False
                return self._keep(label_studio.read(chain([first], items), file.name, self.log))
            return self._read_document(json.loads(text), file)
        except json.JSONDecodeError as error:
            raise LabelError(f"it is cut off or is not JSON ({error}). Export it again.") from None

    def _read_document(self, document: Any, file: File) -> bool:
        if coco.recognises(document):
            return self._keep(coco.read(document, file.name, self.log))
        if labelme.recognises(document):
            return self._keep(labelme.read(document, file, self.log))
        if label_studio.recognises(document):
            return self._keep(label_studio.read([document], file.name, self.log))
        if geometry.recognises(document):
            self.found.geometries.append(geometry.read(document, file.name))
            return True
        return False

    def _read_xml(self, text: str, name: str) -> bool:
        try:
            root = ElementTree.fromstring(text.lstrip())
        except DefusedXmlException:
            raise LabelError("it declares XML entities, which aren't read. Remove them.") from None
        except ElementTree.ParseError as error:
            raise LabelError(f"it is cut off or is not XML ({error}). Export it again.") from None
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]  # without its namespace
        readers = {"annotations": cvat.read, "annotation": voc.read, "dataset": imglab.read}
        if root.tag in readers:
            return self._keep(readers[root.tag](root, name, self.log))
        return root.tag == "View" and self._keep(label_studio.read_config(root, name))

    def _read_yaml(self, text: str, name: str) -> bool:
        try:
            # Every value stays text, so that the classes "no" and "007" keep their names.
            document: Any = yaml.load(text, yaml.BaseLoader)
        except yaml.YAMLError as error:
            if "names" not in text:  # some other tool's settings
                return False
            raise LabelError(f"it is not YAML ({' '.join(str(error).split())}).") from None
        config = yolo.read_config(document, name)
        return config is not None and self._keep_config(config)

    def _keep_config(self, config: yolo.YoloConfig) -> bool:
        self.yolo_configs.append(config)
        classes = list(config.classes.values())
        self.yolo_files.append(LabelFile(config.file, classes=classes, named_after_photo=True))
        return True

    def _read_text(self, text: str, name: str) -> bool:
        if is_yolo_config(name):
            return self._keep_config(yolo.read_name_list(text, name))
        if tps.recognises(text):
            return self._keep(tps.read(text, name, self.log))
        if deeplabcut.recognises(text):
            return self._keep(deeplabcut.read(text, name, self.log))
        if suffix_of(name) != ".txt":
            return False
        if yolo.recognises(text, name):
            parsed = yolo.read(text, name, self._config_for(name), self.log)
            self.yolo_files.append(self._counted(parsed))
        elif splits_in_name(name)[-1]:
            self.found.photo_lists[name] = [line for line in text.splitlines() if line.strip()]
        else:
            return False
        return True

    def _config_for(self, name: str) -> yolo.YoloConfig:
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
        return best[0] if best else yolo.YoloConfig()
