"""What goes with YOLO's text files: data.yaml, or a list of the classes' names."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import yaml

from partwise.data.dataset import ObjectClass, Split
from partwise.data.files import Files, common_folder, is_photo_name, safe_path, suffix_of
from partwise.data.importing.records import EXPORTER, numbered
from partwise.data.importing.resolve_paths import PathResolver
from partwise.data.importing.splits import split_of_name
from partwise.data.importing.validate_labels import check_part_count
from partwise.data.importing.values import decode_text, name_of, numbers, path_of, with_flip_idx
from partwise.data.warning_log import WarningLog
from partwise.errors import LabelError
from partwise.limits import MAX_LABEL_FILE_BYTES

YAML_SUFFIXES = (".yaml", ".yml")

_NAME_LIST = re.compile(
    r".*\.names|_darknet\.labels|(\w*classes|labels|names|(class|label)_?(names|list|map))\.txt"
)
_INDEXED_NAME = re.compile(r"(\d+)\s*[\s:,]\s*(\S.*)")
_SPLIT_KEYS: dict[str, Split] = {"train": "train", "val": "valid", "valid": "valid", "test": "test"}


@dataclass
class YoloConfig:
    file: str = ""
    classes: dict[int, ObjectClass] = field(default_factory=dict)
    keypoint_shape: tuple[int, int] | None = None  # parts, and values for each
    sources: list[tuple[Split, str]] = field(default_factory=list)  # folders and lists of photos
    own_export: bool = False

    @property
    def is_yaml(self) -> bool:
        return suffix_of(self.file) in YAML_SUFFIXES


def is_name_list(file: str) -> bool:
    return bool(_NAME_LIST.fullmatch(posixpath.basename(file).lower()))


def read_name_list(text: str, file: str) -> YoloConfig | None:
    """None if it is empty, or says something of photos."""
    names = [name_of(line) for line in text.splitlines() if line.strip()]
    if not names or any(is_photo_name(word) for word in re.split(r"[\s,;]+", text)):
        return None
    indexed = [found for name in names if (found := _INDEXED_NAME.fullmatch(name))]
    if [found[1] for found in indexed] == [str(index) for index in range(len(names))]:
        names = [found[2] for found in indexed]
    return YoloConfig(file, {index: ObjectClass(name) for index, name in enumerate(names)})


def read_yaml(text: str, file: str, log: WarningLog) -> YoloConfig | None:
    """None for some other tool's settings."""
    try:
        # Every value stays text, so that the classes "no" and "007" keep their names.
        document: Any = yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        if "names" not in text:
            return None
        raise LabelError(f"it is not YAML ({' '.join(str(error).split())}).") from None
    if not (isinstance(document, dict) and document.keys() & {"names", "nc", "kpt_shape"}):
        return None
    config = YoloConfig(file, own_export=document.get("exported_by") == EXPORTER)
    count = 0
    if document.get("kpt_shape"):
        count, values = map(round, numbers(document["kpt_shape"], 2, "'kpt_shape'"))
        check_part_count(count)
        if count < 1 or values not in (2, 3):
            raise LabelError("'kpt_shape' must be [number of parts, 2 or 3].")
        config.keypoint_shape = count, values
    for index, name in _by_index(document.get("names") or {}).items():
        config.classes[index] = _read_class(document, str(index), name, count, file, log)
    for key, split in _SPLIT_KEYS.items():
        written = document.get(key) or []
        for path in written if isinstance(written, list) else [written]:
            if path not in ("null", "~", "None"):
                config.sources.append((split, path_of(path)))
    return config


def nearest(configs: list[YoloConfig], file: str) -> YoloConfig:
    """The data.yaml nearest to a file, or failing that the nearest list of names."""
    ranks = [(config.is_yaml, len(common_folder([config.file, file]))) for config in configs]
    top = max(ranks, default=None)
    best = [config for config, rank in zip(configs, ranks, strict=True) if rank == top]
    for other in best[1:]:
        if (other.classes, other.keypoint_shape) != (best[0].classes, best[0].keypoint_shape):
            raise LabelError(
                f"'{best[0].file}' and '{other.file}' give it different classes. Keep one."
            )
    return best[0] if best else YoloConfig()


def find_splits(
    config: YoloConfig, files: Files, resolver: PathResolver, log: WarningLog
) -> tuple[dict[Split, set[str]], list[str]]:
    """The photos that data.yaml puts in each split, and the lists of photos that it names."""
    places: dict[str, list[str]] = defaultdict(list)  # each folder's photos; each text file
    for name, file in files.items() if config.sources else ():
        if suffix_of(name) == ".txt":
            places[name.casefold()].append(name)
        folder = name.casefold()
        while folder and file.is_photo:
            places[folder := posixpath.dirname(folder)].append(name)
    photos: dict[Split, set[str]] = defaultdict(set)
    lists = []
    for split, written in config.sources:
        found = _locate(written, config.file.casefold(), places)
        if found and suffix_of(written) == ".txt":
            lists.append(name := found[0])
            files[name].check_size(MAX_LABEL_FILE_BYTES)
            found = resolver.find_listed(decode_text(files[name].read()), name, split)
        if split == "test" and not found:
            log.add(f"The test split that {config.file} names is absent", written)
        photos[split].update(found)
    # Ultralytics insists on a validation set, so people name the training photos again.
    photos["valid"] -= photos["train"]
    if photos["test"] >= photos["train"]:
        photos["test"] -= photos["train"]
    return photos, lists


def _locate(written: str, config_file: str, places: Mapping[str, list[str]]) -> list[str]:
    """What is at a path that may begin on another machine, by its longest tail that fits."""
    steps = safe_path(written).casefold().split("/")
    if suffix_of(written) != ".txt":  # some name the folder of labels, and mean that of photos
        steps = ["images" if step == "labels" else step for step in steps]
    home = posixpath.dirname(config_file)
    for start, step in enumerate(steps):
        tail = "/".join(steps[start:])
        if (beside := posixpath.join(home, tail).rstrip("/")) in places:
            return places[beside]
        if fitting := [path for path in places if f"/{path}".endswith(f"/{tail}")]:
            return places[
                max(fitting, key=lambda p: (len(common_folder([p, config_file])), -len(p)))
            ]
        if split_of_name(step):  # test/images is never train/images
            break
    return []


def _by_index(names: Any) -> dict[int, Any]:
    if isinstance(names, dict):
        return dict(sorted((int(index), name) for index, name in names.items()))
    if not isinstance(names, list):
        raise LabelError("'names' must list the classes, as in [cat, dog].")
    return dict(enumerate(names))


def _read_class(
    document: dict[str, Any], index: str, name: Any, count: int, file: str, log: WarningLog
) -> ObjectClass:
    def own(key: str, default: Any) -> Any:
        """A setting that may be given once, or by each class's index or name."""
        value = document.get(key) or {}
        return value.get(index, value.get(name, default)) if isinstance(value, dict) else value

    parts = own("kpt_names", numbered(count))
    if isinstance(parts, str) or len(parts) > count:
        raise LabelError(f"'kpt_names' must list at most {count} parts a class, as kpt_shape says.")
    cls = ObjectClass(name_of(name), tuple(map(name_of, parts)))
    flip_idx = own("class_flip_idx", own("flip_idx", None))
    if isinstance(flip_idx, list) and len(flip_idx) == count:  # padded, as the rows are
        padded = with_flip_idx(replace(cls, parts=numbered(count)), flip_idx, file, log)
        return replace(cls, flip_idx=padded.with_parts(numbered(len(parts))).flip_idx)
    return with_flip_idx(cls, flip_idx, file, log)
