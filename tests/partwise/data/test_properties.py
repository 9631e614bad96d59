"""Seeded round trips through every format, clean, as people save them, and damaged."""

import json
import re
import unicodedata

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.partwise.data.writers import WRITERS, assert_same, random_dataset, with_photos, zipped

from partwise.data import load_dataset
from partwise.data.importing.values import decode_text
from partwise.errors import LabelError, PartwiseError

NAMED = (("Tasse à café", ("anse", "10", "2", "bord côté")), ("pen", ("tip", "cap")))


def sample(format, seed=0, **options):
    """The richest dataset that the format can hold."""
    classes = {"tps": (("object", ("1", "2", "3")),), "deeplabcut": (("object", NAMED[0][1]),)}
    states = (
        (0, 1, 2) if format in ("coco", "yolo", "cvat", "labelme", "via", "via_csv") else (0, 2)
    )
    return random_dataset(seed, classes=classes.get(format, NAMED), states=states, **options)


def load(dataset, label_files):
    return load_dataset(zipped(with_photos(dataset, label_files)))


@pytest.mark.parametrize("format", WRITERS)
@settings(max_examples=10)
@given(seed=st.integers(0, 10**6))
def test_round_trip(format, seed):
    dataset = sample(format, seed, n_photos=12)
    assert_same(load(dataset, WRITERS[format](dataset)), dataset)


@pytest.mark.parametrize("n_parts", [2, 100])
def test_the_same_labels_in_each_format_give_the_same_dataset(n_parts):
    dataset = random_dataset(1, classes=(("object", tuple(map(str, range(1, n_parts + 1)))),))
    for write in WRITERS.values():
        found = load(dataset, write(dataset))
        assert_same(found, dataset)
        assert [photo.name for photo in found.photos] == [photo.name for photo in dataset.photos]
        assert found.warnings == ()


def each_text(change):
    return lambda files: {n: change(c) if isinstance(c, str) else c for n, c in files.items()}


def each_name(change):
    return lambda files: {change(name): content for name, content in files.items()}


def with_macos_clutter(files):
    twins = {f"__MACOSX/{name}": b"\0\5\26\7" for name in files}
    twins |= {re.sub(r"([^/]+)$", r"._\1", name): b"\0\5\26\7" for name in files}
    return files | twins | {".DS_Store": b"\0", "images/Thumbs.db": b"\0"}


SAVED_AS = {
    "byte-order mark": each_text(lambda text: text.encode("utf-8-sig")),
    "UTF-16": each_text(lambda text: text.encode("utf-16")),
    "CRLF": each_text(lambda text: text.replace("\n", "\r\n")),
    "CR": each_text(lambda text: text.replace("\n", "\r")),
    "empty rows": each_text(lambda text: "\n" + text.replace("\n", "\n\n")),
    "decomposed accents in labels": each_text(lambda text: unicodedata.normalize("NFD", text)),
    "decomposed accents in names": each_name(lambda name: unicodedata.normalize("NFD", name)),
    "upper-case names": each_name(str.upper),
    "backslashes in the zip": each_name(lambda name: name.replace("/", "\\")),
    "nested": each_name(lambda name: f"test/my set/{name}"),
    "photos moved": each_name(lambda name: name.replace("images/", "shots/monday/")),
    "macOS clutter": with_macos_clutter,
}


@pytest.mark.parametrize("format", WRITERS)
@pytest.mark.parametrize("way", SAVED_AS)
def test_files_as_people_save_them(format, way):
    dataset = sample(format, prefix="Été ")
    files = with_photos(dataset, WRITERS[format](dataset))
    found = load_dataset(zipped(SAVED_AS[way](files)))
    assert_same(found, dataset)
    assert not [line for line in found.warnings if "fewer than" not in line]


@pytest.mark.parametrize("format", ["coco", "cvat", "labelme", "imglab", "deeplabcut", "tps"])
def test_windows_paths_in_labels(format):
    dataset = sample(format)
    path = r"..\..\media\upload\4" + "\\"
    path = json.dumps(path)[1:-1] if format in ("coco", "labelme") else path
    files = each_text(lambda text: text.replace("images/", path))(WRITERS[format](dataset))
    assert_same(load(dataset, files), dataset)


def decimal_commas(text):
    return re.sub(r"(?<=\d)\.(?=\d)", ",", text)


def each_row(change):
    return lambda text: "".join(
        ",".join(change(row.split(","))) + "\n" for row in text.splitlines()
    )


@pytest.mark.parametrize(
    "change",
    [
        lambda text: decimal_commas(text.replace(",", ";")),
        lambda text: decimal_commas(text.replace(",", "\t")),
        lambda text: decimal_commas(each_row(lambda row: [f'"{cell}"' for cell in row])(text)),
        lambda text: text.replace(",", ", "),
        lambda text: text.replace("\n", "\n,,,\n"),
        lambda text: "Mice, March\n\n" + text,
        lambda text: text.replace("coords", "Coords").replace("x,y", "X,Y"),
        lambda text: text.replace(",,", ",NaN,"),
        lambda text: text.encode("cp1252"),
        each_row(lambda row: ["", *row, ""]),
        each_row(lambda row: [*row, "checked"]),
        each_row(lambda row: [*row[1:], row[0]]),
    ],
)
def test_tables_as_spreadsheets_save_them(change):
    dataset = sample("deeplabcut", prefix="Été ")
    assert_same(load(dataset, each_text(change)(WRITERS["deeplabcut"](dataset))), dataset)


@pytest.mark.parametrize("format", ["tps", "yolo", "voc", "imglab"])
def test_decimal_commas(format):
    dataset = sample(format)
    assert_same(load(dataset, each_text(decimal_commas)(WRITERS[format](dataset))), dataset)


@given(
    st.text("aeinrt éüñßøçœ€чай茶杯", min_size=1, max_size=12).map(
        lambda s: " ".join(f"p{s}".split())
    )
)
def test_names_in_a_utf8_table_are_kept(part):
    dataset = random_dataset(0, n_photos=1, classes=(("object", (part, "other")),))
    assert_same(load(dataset, WRITERS["deeplabcut"](dataset)), dataset)


@pytest.mark.parametrize("format", WRITERS)
def test_damaged_files_give_a_dataset_or_our_error(format):
    rng, dataset = np.random.default_rng(0), sample(format, n_photos=2)
    files = WRITERS[format](dataset)
    junk = [
        "",
        "-1",
        "1e999",
        "nan",
        "9" * 30,
        "null",
        "[]",
        "{}",
        '""',
        "true",
        "x",
        "\0",
        "[[1]]",
    ]
    refused = 0
    for _ in range(120):
        name = rng.choice(list(files))
        tokens = re.findall(r'"[^"\n=<>]*"|[\w.]+|\W', files[name])
        at = rng.choice([index for index, token in enumerate(tokens) if token.strip()])
        tail = tokens[at + 1 :] if rng.random() < 0.9 else []
        try:
            found = load(
                dataset,
                files | {name: "".join([*tokens[:at], junk[rng.integers(len(junk))], *tail])},
            )
        except PartwiseError:
            refused += 1
            continue
        for photo in found.photos:
            for label in photo.labels:
                x, y, width, height = label.box_xywh
                assert 0 <= x < x + width <= photo.width + 1e-6
                assert 0 <= y < y + height <= photo.height + 1e-6
                assert np.isfinite(label.parts_xy).all()
    assert refused > 20


@pytest.mark.parametrize(
    "format", ["coco", "cvat", "label_studio", "labelme", "voc", "imglab", "via"]
)
def test_a_cut_off_label_file_is_refused_by_name(format):
    dataset = sample(format)
    files = WRITERS[format](dataset)
    name = next(iter(files))
    with pytest.raises(LabelError, match=f"'{name}'.*cut off"):
        load(dataset, files | {name: files[name][:-30]})


ASCII = st.text(st.characters(min_codepoint=32, max_codepoint=126))


@given(
    st.sampled_from(["", "<?xml version='1.0'?>", "<?xml version='1.0' encoding='UTF-16'?>"]),
    st.lists(st.sampled_from(["+AGE-", "+ZeVnLIqe-", "~{<:Ky2;S{~}", "+/v8"]) | ASCII),
)
def test_plain_ascii_is_read_as_it_is(start, pieces):
    text = start + " ".join(pieces)
    assert decode_text(text.encode()) == text
