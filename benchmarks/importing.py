"""How fast each label format is imported, and in how much memory.

    python -m benchmarks.importing PHOTO.jpg [--counts 1000 10000] [--formats coco yolo]

Each zip holds copies of one JPEG, with one or two objects of 12 parts on each. Every import runs in
a fresh process, and includes the check that each photo is whole.
"""

import argparse
import tempfile
import time
import zipfile
from itertools import product
from pathlib import Path

from benchmarks.measuring import Record, in_child, peak_mb, print_table
from tests.partwise.data.writers import WRITERS, random_dataset, with_photos

from partwise.data import load_dataset
from partwise.data.images import open_picture

FORMATS = (*WRITERS, "class_folders")
COLUMNS = {
    "format": "format",
    "photos": "photos",
    "rate": "photos a second",
    "peak_mb": "peak memory, MB",
}


def write_zip(path: Path, format: str, photo: bytes, count: int) -> None:
    picture = open_picture(photo)
    dataset = random_dataset(
        0,
        n_photos=count,
        classes=(("object", tuple(f"part{index}" for index in range(12))),),
        photo=photo,
        size=(picture.width, picture.height),
    )
    if format in WRITERS:
        files = with_photos(dataset, WRITERS[format](dataset))
    else:
        files = {f"class{index % 20}/{index}.jpg": photo for index in range(count)}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)


def measure(path: Path) -> Record:
    start = time.perf_counter()
    photos = len(load_dataset(path, folders_as_classes=True).training_photos)
    rate = photos / (time.perf_counter() - start)
    return {"photos": f"{photos:,}", "rate": f"{rate:,.0f}", "peak_mb": peak_mb()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path)
    parser.add_argument("--counts", type=int, nargs="+", default=[1_000, 10_000])
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=FORMATS)
    arguments = parser.parse_args()
    photo = arguments.photo.read_bytes()

    records = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "dataset.zip"
        for format, count in product(arguments.formats, arguments.counts):
            in_child(write_zip, path, format, photo, count)
            records.append({"format": format} | in_child(measure, path))
    print_table(COLUMNS, records)


if __name__ == "__main__":
    main()
