"""Tells each file's format from its content, and hands it to that format's reader."""

import json
import posixpath
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from defusedxml import DefusedXmlException, ElementTree

from partwise.data.files import File, Files, suffix_of
from partwise.data.importing.formats import (
    coco,
    cvat,
    deeplabcut,
    dota,
    geometry,
    imagej,
    imglab,
    label_studio,
    label_table,
    labelme,
    sleap,
    stereomorph,
    tps,
    via,
    voc,
    yolo,
    yolo_config,
)
from partwise.data.importing.formats.yolo_config import YAML_SUFFIXES, is_name_list
from partwise.data.importing.formats.yolo_files import YoloFiles
from partwise.data.importing.records import LabelFile, ReadFiles
from partwise.data.importing.resolve_paths import PathResolver
from partwise.data.importing.splits import split_word_in
from partwise.data.importing.values import Faults, decode_text
from partwise.data.warning_log import WarningLog
from partwise.errors import LabelError, LimitError
from partwise.limits import MAX_LABEL_FILE_BYTES, MAX_OBJECTS, MAX_YAML_BYTES

FORMAT_NAMES = (
    "COCO, YOLO, CVAT XML, Label Studio JSON, LabelMe, Pascal VOC, imglab XML, VGG VIA, MakeSense, "
    "DOTA, a CSV of boxes, DeepLabCut CSV, SLEAP, TPS, ImageJ's points, StereoMorph"
)
LABEL_SUFFIXES = (".json", ".xml", ".csv", ".tsv", ".tps")

_TEXT_SUFFIXES = (".txt", ".xls")  # ImageJ saves its tables as text under the name .xls
_MAX_BAD_FILES = 20
_ARRAY_START = re.compile(r"\s*\[\s*(?=\{)")
_AFTER_ITEM = re.compile(r"\s*(?:(,)\s*|\]\s*\Z)")
_WORD = re.compile(r"[^\W\d_eE]")  # any letter but an exponent's


def read_files(
    files: Files, resolver: PathResolver, log: WarningLog, chosen: str | None = None
) -> ReadFiles:
    """Read the files that may hold labels, or only `chosen` and those that go with it.

    One error names all the files that are broken.
    """
    reader = _FileReader(files, resolver, log, chosen)
    wanted = [f for f in files.values() if not f.is_photo and _goes_with(f.name, chosen)]
    with reader.faults:
        # Settings come before the labels that they explain, and Label Studio's are XML.
        for file in sorted(wanted, key=lambda f: suffix_of(f.name) not in (*YAML_SUFFIXES, ".xml")):
            with reader.faults.at(f"'{file.name}'"):
                if not reader.read(file):
                    reader.found.unknown.append(file.name)
        return reader.finish()


def _goes_with(name: str, chosen: str | None) -> bool:
    """Whether a file is read when only `chosen` is asked for."""
    if chosen is None or chosen == name:
        return True
    if suffix_of(chosen) in YAML_SUFFIXES and suffix_of(name) == ".txt":
        return True
    companion = posixpath.basename(name).lower() == geometry.FILE_NAME or (
        suffix_of(chosen) == ".txt" and (suffix_of(name) in YAML_SUFFIXES or is_name_list(name))
    )
    return companion and posixpath.dirname(name) == posixpath.dirname(chosen)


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

    def __init__(
        self, files: Files, resolver: PathResolver, log: WarningLog, chosen: str | None
    ) -> None:
        self.resolver, self.log, self.chosen = resolver, log, chosen
        self.files, self.used_videos = files, set[str]()
        self.faults = Faults(_MAX_BAD_FILES)
        self.found = ReadFiles()
        self.n_objects = 0
        self.labelling_config = label_studio.LabellingConfig()
        # These formats are read once all their files are known.
        self.yolo = YoloFiles(files, resolver, log, strict=chosen is not None)
        self.tps_specimens: dict[str, list[tps.Specimen]] = {}
        self.tables: list[label_table.ShapeTable] = []

    def read(self, file: File) -> bool:
        name, suffix = file.name, suffix_of(file.name)
        if suffix in YAML_SUFFIXES:
            file.check_size(MAX_YAML_BYTES)
            config = yolo_config.read_yaml(decode_text(file.read()), name, self.log)
            self.yolo.configs += [config] if config else []
            return bool(config)
        if suffix == ".slp":
            parsed, videos = sleap.read(file, self.files, self.log)
            self.used_videos |= videos
            return self._keep(parsed)
        if not (
            suffix in LABEL_SUFFIXES + _TEXT_SUFFIXES or is_name_list(name) or name == self.chosen
        ):
            return False
        file.check_size(MAX_LABEL_FILE_BYTES)
        text = decode_text(file.read())
        start = text[:4096].lstrip()[:1]
        if stereomorph.recognises(text):
            return self._keep(stereomorph.read(text, name, self.log))
        if start == "<" or (suffix == ".xml" and start not in ("{", "[")):
            return suffix != ".xls" and self._read_xml(text, name)
        if suffix == ".json" or (start in ("{", "[") and suffix not in (".txt", ".csv")):
            return self._read_json(text, file)
        return self._read_text(text, name)

    def finish(self) -> ReadFiles:
        self.found.unknown = [name for name in self.found.unknown if name not in self.used_videos]
        self.found.label_files += tps.read(self.tps_specimens, self.faults, self.log)
        self.yolo.read_into(self.found, self.faults)
        has_labels = self.found.lists_photos or any(not t.predicted for t in self.tables)
        for table in self.tables:
            if table.predicted:
                outcome = "were passed over" if has_labels else "were used; check them"
                self.log.add(
                    f"Tables with a confidence hold predictions, and {outcome}", table.file
                )
        tables = [table for table in self.tables if not (table.predicted and has_labels)]
        self.found.label_files += label_table.group(tables)
        return self.found

    def _keep(self, parsed: LabelFile | None) -> bool:
        if parsed:
            self.found.label_files.append(parsed)
            self._count(sum(len(record.labels) or 1 for record in parsed.records))
        return True

    def _keep_any(self, parsed: LabelFile | None) -> bool:
        """For readers that give None for a file that isn't theirs."""
        return parsed is not None and self._keep(parsed)

    def _count(self, n_objects: int) -> None:
        self.n_objects += n_objects
        if self.n_objects > MAX_OBJECTS:
            raise LimitError(f"the labels pass the limit of {MAX_OBJECTS:,} objects. Use fewer.")

    def _read_json(self, text: str, file: File) -> bool:
        try:
            if not _ARRAY_START.match(text):
                parse = via.parse if '"region_attributes"' in text else json.loads
                return self._read_document(parse(text), file)
            rest = _array_items(text)
            items = chain([first := next(rest)], rest)
            if via.is_photo_entry(first):
                return self._keep(via.read_json(list(items), file.name, self.log))
            return label_studio.recognises(first) and self._read_tasks(items, file.name)
        except json.JSONDecodeError as error:
            raise LabelError(f"it is cut off or is not JSON ({error}). Export it again.") from None

    def _read_tasks(self, tasks: Iterator[Any], name: str) -> bool:
        return self._keep(label_studio.read(tasks, name, self.labelling_config, self.log))

    def _read_document(self, document: Any, file: File) -> bool:
        if coco.recognises(document):
            return self._keep(coco.read(document, file.name, self.log))
        if labelme.recognises(document):
            return self._keep(labelme.read(document, file, self.log))
        if label_studio.recognises(document):
            return self._read_tasks(iter([document]), file.name)
        if via.recognises(document):
            return self._keep(via.read_json(document, file.name, self.log))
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
        if root.tag == "View":
            self.labelling_config = label_studio.read_config(root)
            return True
        return root.tag in readers and self._keep(readers[root.tag](root, name, self.log))

    def _read_text(self, text: str, name: str) -> bool:
        is_txt = suffix_of(name) == ".txt"
        if _WORD.search(text):
            if is_txt and dota.recognises(text):
                return self._keep(dota.read(text, name))
            if self._read_table(text, name):
                return True
            if imagej.is_table(text):  # its rows could pass for YOLO's
                return self._keep_any(imagej.read_results(text, name, self.resolver, self.log))
        if is_txt and yolo.has_rows(text):
            return self._keep_yolo(text, name)
        if is_name_list(name) and (config := yolo_config.read_name_list(text, name)):
            self.yolo.configs.append(config)
            return True
        is_yolo_set = any(config.is_yaml for config in self.yolo.configs)
        if not is_yolo_set and self._keep_any(imagej.read(text, name, self.resolver, self.log)):
            return True
        split = split_word_in(name) if is_txt else None
        if split and (photos := self.resolver.find_listed(text, name, split)):
            self.found.photo_lists[name] = photos
            return True
        return is_txt and self._is_yolo(text, name) and self._keep_yolo(text, name)

    def _read_table(self, text: str, name: str) -> bool:
        if tps.recognises(text):
            self.tps_specimens[name] = tps.read_specimens(text)
            self._count(len(self.tps_specimens[name]))
            return True
        if deeplabcut.recognises(text):
            return self._keep(deeplabcut.read(text, name, self.log))
        if table := label_table.read(text, name, self.log):
            self.tables.append(table)
            self._count(sum(len(shapes.outlines) or 1 for _, shapes in table.photos.values()))
        return bool(table) or self._keep_any(via.read_csv(text, name, self.log))

    def _is_yolo(self, text: str, name: str) -> bool:
        """An empty or broken file of YOLO's is known by its photo, or by its folder."""
        if text.strip() and "labels" not in name.lower().split("/")[:-1]:
            return False
        return bool(
            not split_word_in(name) or self.resolver.find([yolo.photo_of(name)], name, None)
        )

    def _keep_yolo(self, text: str, name: str) -> bool:
        self.yolo.add(name, text)
        self._count(sum(1 for line in text.splitlines() if line.strip()) or 1)
        return True
