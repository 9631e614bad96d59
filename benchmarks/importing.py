"""How fast each label format is imported, and in how much memory.

    python -m benchmarks.importing PHOTO.jpg [--counts 1000 10000] [--formats coco yolo]

Each zip holds copies of one JPEG, with one or two objects of 12 parts on each. Every import runs in
a fresh process, and includes the check that each photo is whole.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
import zipfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tests.partwise.data.writers import WRITERS, random_dataset, with_photos

from partwise.data import load_dataset
from partwise.data.images import open_picture

FORMATS = (*WRITERS, "class_folders")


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


def measure(path: Path) -> tuple[int, float, float]:
    """The labelled photos found, the seconds taken and the process's peak memory in MB."""
    start = time.perf_counter()
    dataset = load_dataset(path)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return len(dataset.training_photos), seconds, peak / (1e6 if sys.platform == "darwin" else 1e3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path)
    parser.add_argument("--counts", type=int, nargs="+", default=[1_000, 10_000])
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=FORMATS)
    arguments = parser.parse_args()
    photo = arguments.photo.read_bytes()

    print("| format | photos | photos a second | peak memory, MB |\n|---|---|---|---|")
    context = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool,
    ):
        path = Path(folder) / "dataset.zip"
        for format in arguments.formats:
            for count in arguments.counts:
                pool.submit(write_zip, path, format, photo, count).result()
                found, seconds, peak_mb = pool.submit(measure, path).result()
                print(
                    f"| {format} | {found:,} | {found / seconds:,.0f} | {peak_mb:.0f} |", flush=True
                )


if __name__ == "__main__":
    main()
