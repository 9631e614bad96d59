"""Makes one list of classes, each with one order of parts, from the names in all label files."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from partwise.data.dataset import ObjectClass
from partwise.data.importing.records import LabelFile, RawLabel
from partwise.data.importing.validate_labels import check_classes
from partwise.data.importing.values import keyword_of
from partwise.data.warning_log import WarningLog
from partwise.errors import LabelError

DEFAULT_CLASS = "object"
_MIN_MERGED_LENGTH = 3  # "A" and "a" may well be two things
_MIN_TYPO_LENGTH = 5  # and so may "cat" and "car"

Names = tuple[str, ...]


@dataclass(frozen=True)
class ClassIndex:
    """The dataset's classes, and where each file's own names fall in them."""

    classes: tuple[ObjectClass, ...]
    _places: dict[tuple[str | None, Names], tuple[ObjectClass, list[int]]]

    def place(self, raw: RawLabel) -> tuple[ObjectClass, list[int]]:
        """The label's class, and the index there of each of its parts."""
        return self._places[raw.class_name, raw.part_names]


def unify_names(label_files: Sequence[LabelFile], log: WarningLog) -> ClassIndex:
    # Each list of parts that a class is written with, and the first file that has it.
    forms: dict[tuple[str | None, Names], str] = {}
    declared = [(cls, parsed.file) for parsed in label_files for cls in parsed.classes]
    for cls, file in declared:
        forms.setdefault((cls.name, cls.parts), file)
    n_declared = len(forms)
    for parsed in label_files:
        for record in parsed.records:
            for raw in record.labels:
                forms.setdefault((raw.class_name, raw.part_names), parsed.file)

    class_lists = [
        (tuple(cls.name for cls in parsed.classes), parsed.file) for parsed in label_files
    ]
    class_lists += [((name,), file) for (name, _), file in forms.items() if name]
    spelling = _spellings(class_lists, "class", log)
    check_classes([ObjectClass(name) for name in dict.fromkeys(spelling.values())])
    owners = dict(_owners(forms, spelling))
    if (None, ()) in forms and len(set(owners.values())) > 1:
        log.add(f"Outlines with no class became the class '{DEFAULT_CLASS}'", forms[None, ()])
    # The first declared order holds; with none, that of the object with the most parts.
    ordered = [
        *list(forms)[:n_declared],
        *sorted(list(forms)[n_declared:], key=lambda f: -len(f[1])),
    ]
    by_class = {owner: list[tuple[str | None, Names]]() for owner in owners.values()}
    for form in ordered:
        by_class[owners[form]].append(form)

    hinted = [name for parsed in label_files for name in parsed.part_order]
    ids = _category_ids((spelling[cls.name], cls.category_id) for cls, _ in declared)
    declaring = {
        field: {spelling[cls.name]: cls for cls, _ in reversed(declared) if getattr(cls, field)}
        for field in ("flip_idx", "skeleton")
    }
    classes, places = [], {}
    for name, own in by_class.items():
        parts_spelling = _spellings([(form[1], forms[form]) for form in own], "part", log)
        parts = list(dict.fromkeys(parts_spelling.values()))
        if set(parts) <= set(hinted):
            parts.sort(key=hinted.index)
        cls = ObjectClass(name, tuple(parts), ids.get(name))
        for field, sources in declaring.items():
            if source := sources.get(name):
                source = replace(source, parts=tuple(parts_spelling[part] for part in source.parts))
                cls = replace(cls, **{field: getattr(source.with_parts(parts), field)})
        classes.append(cls)
        index = {part: position for position, part in enumerate(parts)}
        for form in own:
            places[form] = cls, [index[parts_spelling[part]] for part in form[1]]
            if len(set(places[form][1])) < len(form[1]):
                twice = Counter(parts_spelling[part] for part in form[1]).most_common(1)[0][0]
                raise LabelError(
                    f"'{forms[form]}' names the part '{twice}' of '{name}' twice. Rename one."
                )
    check_classes(classes)
    return ClassIndex(tuple(classes), places)


def _owners(
    forms: Iterable[tuple[str | None, Names]], spelling: dict[str, str]
) -> Iterator[tuple[tuple[str | None, Names], str]]:
    """The class of each form. Points with no class go to the one class that has such parts."""
    parts: dict[str, set[str]] = defaultdict(set)
    for name, names in forms:
        if name:
            parts[spelling[name]].update(names)
    for name, names in forms:
        if name:
            yield (name, names), spelling[name]
        else:
            fitting = [owner for owner, own in parts.items() if names and own.issuperset(names)]
            yield (name, names), fitting[0] if len(fitting) == 1 else DEFAULT_CLASS


def _category_ids(pairs: Iterable[tuple[str, int | None]]) -> dict[str, int | None]:
    """The first id given to each class, or none at all if two classes would share one."""
    ids: dict[str, int | None] = {}
    for name, category_id in pairs:
        if category_id is not None:
            ids.setdefault(name, category_id)
    return ids if len(set(ids.values())) == len(ids) else {}


def _spellings(lists: list[tuple[Names, str]], what: str, log: WarningLog) -> dict[str, str]:
    """The spelling to keep for each name. Names in one list are meant to differ."""
    files: dict[str, str] = {}
    lists_with = defaultdict(set)
    for index, (names, file) in enumerate(lists):
        for name in names:
            files.setdefault(name, file)
            lists_with[name].add(index)

    def pair(name: str, other: str) -> str:
        return f"'{name}' in {files[name]} and '{other}' in {files[other]}"

    spelling: dict[str, str] = {}
    first_by_key: dict[str, str] = {}
    first_by_typo: dict[str, str] = {}
    for name in files:
        key = re.sub(r"(?<=\w)[\s_-]+(?=[^\W\d])|(?<=[^\W\d])[\s_-]+(?=\w)", "", keyword_of(name))
        first = first_by_key.setdefault(key, name)
        spelling[name] = name
        if first != name and lists_with[name].isdisjoint(lists_with[first]):
            if len(key) >= _MIN_MERGED_LENGTH:
                spelling[name] = first
                log.add(f"Two spellings of a {what} were read as one", pair(first, name))
                continue
            alike = {first}
        else:
            alike = {first_by_typo.setdefault(typo, name) for typo in _typo_keys(key)}
        for other in sorted(alike):
            if lists_with[name].isdisjoint(lists_with[other]):
                log.add(
                    f"Nearly equal {what} names were kept apart; one may be a typo",
                    pair(other, name),
                )
    return spelling


def _typo_keys(key: str) -> list[str]:
    """`key`, and `key` less each letter. Names that are one typo apart share one of these."""
    if not _MIN_TYPO_LENGTH <= len(key) <= 40:
        return []
    return [key, *(key[:i] + key[i + 1 :] for i, c in enumerate(key) if c.isalpha())]
