"""Settles one list of classes, each with one order of parts, from the names in all label files."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from partwise.data.cleaning import check_classes
from partwise.data.dataset import ObjectClass
from partwise.data.formats.sheet import Mark, Sheet
from partwise.data.notes import Notes
from partwise.errors import LabelError

DEFAULT_CLASS = "object"
_MIN_MERGED_LENGTH = 3  # "A" and "a" may well be two things
_MIN_TYPO_LENGTH = 5  # and so may "cat" and "car"

Names = tuple[str, ...]


@dataclass(frozen=True)
class Vocabulary:
    """The dataset's classes, and where each file's own names fall in them."""

    classes: tuple[ObjectClass, ...]
    _places: dict[tuple[str | None, Names], tuple[ObjectClass, list[int]]]

    def place(self, mark: Mark) -> tuple[ObjectClass, list[int]]:
        """The mark's class, and the index there of each of its parts."""
        return self._places[mark.class_name, mark.part_names]


def settle_names(sheets: Sequence[Sheet], notes: Notes) -> Vocabulary:
    # Each list of parts that a class is written with, and the first file that has it.
    forms: dict[tuple[str | None, Names], str] = {}
    declared = [(kind, sheet.file) for sheet in sheets for kind in sheet.classes]
    for kind, file in declared:
        forms.setdefault((kind.name, kind.parts), file)
    n_declared = len(forms)
    for sheet in sheets:
        for entry in sheet.entries:
            for mark in entry.marks:
                forms.setdefault((mark.class_name, mark.part_names), sheet.file)

    class_lists = [(tuple(kind.name for kind in sheet.classes), sheet.file) for sheet in sheets]
    class_lists += [((name,), file) for (name, _), file in forms.items() if name]
    spelling = _spellings(class_lists, "class", notes)
    check_classes([ObjectClass(name) for name in dict.fromkeys(spelling.values())])
    owners = dict(_owners(forms, spelling))
    # The first declared order holds; with none, that of the object with the most parts.
    ordered = [
        *list(forms)[:n_declared],
        *sorted(list(forms)[n_declared:], key=lambda f: -len(f[1])),
    ]
    by_class = {owner: list[tuple[str | None, Names]]() for owner in owners.values()}
    for form in ordered:
        by_class[owners[form]].append(form)

    hinted = [name for sheet in sheets for name in sheet.part_order]
    ids = _category_ids((spelling[kind.name], kind.category_id) for kind, _ in declared)
    classes, places = [], {}
    for name, own in by_class.items():
        parts_spelling = _spellings([(form[1], forms[form]) for form in own], "part", notes)
        parts = list(dict.fromkeys(parts_spelling.values()))
        if set(parts) <= set(hinted):
            parts.sort(key=hinted.index)
        classes.append(kind := ObjectClass(name, tuple(parts), ids.get(name)))
        index = {part: position for position, part in enumerate(parts)}
        for form in own:
            places[form] = kind, [index[parts_spelling[part]] for part in form[1]]
            if len(set(places[form][1])) < len(form[1]):
                twice = Counter(parts_spelling[part] for part in form[1]).most_common(1)[0][0]
                raise LabelError(
                    f"'{forms[form]}' names the part '{twice}' of '{name}' twice. Rename one."
                )
    check_classes(classes)
    return Vocabulary(tuple(classes), places)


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


def _spellings(lists: list[tuple[Names, str]], what: str, notes: Notes) -> dict[str, str]:
    """Each name's one spelling. Names that stand in one list together are meant to differ."""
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
    first_by_slip: dict[str, str] = {}
    for name in files:
        key = re.sub(r"(?<=\w)[\s_-]+(?=[^\W\d])|(?<=[^\W\d])[\s_-]+(?=\w)", "", name.casefold())
        first = first_by_key.setdefault(key, name)
        spelling[name] = name
        if first != name and lists_with[name].isdisjoint(lists_with[first]):
            if len(key) >= _MIN_MERGED_LENGTH:
                spelling[name] = first
                notes.add(f"Two spellings of a {what} were read as one", pair(first, name))
                continue
            alike = {first}
        else:
            alike = {first_by_slip.setdefault(slip, name) for slip in _slips(key)}
        for other in sorted(alike):
            if lists_with[name].isdisjoint(lists_with[other]):
                notes.add(
                    f"Nearly equal {what} names were kept apart; one may be a typo",
                    pair(other, name),
                )
    return spelling


def _slips(key: str) -> list[str]:
    """`key`, and `key` less each letter. Names that are one slip apart share one of these."""
    if not _MIN_TYPO_LENGTH <= len(key) <= 40:
        return []
    return [key, *(key[:i] + key[i + 1 :] for i, c in enumerate(key) if c.isalpha())]
