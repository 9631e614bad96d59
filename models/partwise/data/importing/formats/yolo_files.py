"""Gathers YOLO's text files, and reads each with the config that it belongs to."""

from collections import defaultdict
from dataclasses import dataclass, field

from partwise.data.files import Files
from partwise.data.importing.formats import yolo, yolo_config
from partwise.data.importing.formats.yolo_config import YoloConfig
from partwise.data.importing.records import LabelFile, ReadFiles
from partwise.data.importing.resolve_paths import WHOLE_PATH, PathResolver
from partwise.data.importing.splits import split_of_folders
from partwise.data.importing.values import Faults, decode_text
from partwise.data.warning_log import WarningLog

_MAX_KEPT_TEXT = 2_000  # characters; a longer file is read again, so that memory stays small


@dataclass
class YoloFiles:
    """`strict`: data.yaml was asked for by name, so only the photos that it lists count."""

    files: Files
    resolver: PathResolver
    log: WarningLog
    strict: bool
    configs: list[YoloConfig] = field(default_factory=list)
    _texts: dict[str, str | None] = field(default_factory=dict)

    def add(self, name: str, text: str) -> None:
        self._texts[name] = text if len(text) <= _MAX_KEPT_TEXT else None

    def read_into(self, found: ReadFiles, faults: Faults) -> None:
        configs = self.configs
        # Empty text files mean photos without objects only among other signs of YOLO.
        if not configs and not any(yolo.has_rows(self._text(name)) for name in self._texts):
            found.unknown += self._texts
            return
        if not self._texts and found.lists_photos:  # a list of names is then another tool's
            configs = [config for config in configs if config.is_yaml]
        by_config: dict[str, list[str]] = defaultdict(list)
        for name in self._texts:
            with faults.at(f"'{name}'"):
                by_config[yolo_config.nearest(configs, name).file].append(name)
        for config in configs or [YoloConfig()]:
            classes = list(config.classes.values())
            found.label_files.append(
                LabelFile(config.file, [], classes, own_export=config.own_export)
            )
            own = self._apply_splits(config, by_config[config.file], found)
            found.label_files += yolo.read(own, self._text, config, faults, self.log)

    def _text(self, name: str) -> str:
        text = self._texts[name]
        return decode_text(self.files[name].read()) if text is None else text

    def _apply_splits(self, config: YoloConfig, names: list[str], found: ReadFiles) -> list[str]:
        """Record the splits that data.yaml names, and return the text files of their photos."""
        splits, lists = yolo_config.find_splits(config, self.files, self.resolver, self.log)
        for split, photos in splits.items():
            for photo in photos:
                found.splits.setdefault(photo, set()).add(split)
        found.unknown = [name for name in found.unknown if name not in lists]
        found.photo_lists = {n: photos for n, photos in found.photo_lists.items() if n not in lists}
        names = [name for name in names if name not in lists]
        if not splits["train"]:  # its paths are stale, and say nothing of these files
            return names
        matches = {name: self.resolver.find([yolo.photo_of(name)], name, None) for name in names}
        in_place = {name for name, m in matches.items() if m and m.strength[1] == WHOLE_PATH}
        listed = {photo for photos in found.photo_lists.values() for photo in photos}

        def counts(name: str, photo: str) -> bool:
            # People leave 'test' blank, so in a whole upload any split's folder or list counts.
            unnamed_split = not self.strict and bool(photo in listed or split_of_folders(photo))
            return (photo in found.splits or unnamed_split) and (name in in_place or not in_place)

        kept = []
        for name, match in matches.items():
            if not match or counts(name, match.photos[0]):
                kept.append(name)
            else:
                self.log.add(f"Labels that {config.file} doesn't name were passed over", name)
        return kept
