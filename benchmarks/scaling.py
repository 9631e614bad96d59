"""How time and memory grow with the photo, its objects, the classes and the training set.

    python -m benchmarks.scaling [pixels] [objects] [classes] [training] [--preset fast]

The scenes are the demo's, and the class is its valve. Every row runs in a fresh process.
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import permutations, product
from pathlib import Path
from typing import get_args

import cv2
import numpy as np
from benchmarks.measuring import Record, in_child, peak_mb, print_table
from benchmarks.peers.exchange import time_each

import partwise
from partwise.data import Dataset, export_dataset
from partwise.data.demo import demo_dataset, demo_scene
from partwise.data.images import decode_image, open_picture
from partwise.options import Preset

Size = tuple[int, int]

PIECES = ("pixels", "objects", "classes", "training")
USUAL, ROOMY = (640, 480), (1280, 960)  # the training photos' size, and one that holds 20 valves
OBJECT_SIZE = (125, 200)  # the valve's length in the training photos
PHOTOS, FURTHER_PHOTOS = 20, 10  # of the valve, and of each further class
# Further classes are the pliers in other colours: an order of the channels, perhaps in negative.
COLOURINGS = tuple(product((False, True), permutations(range(3))))
COLUMNS = {
    "case": "case",
    "found": "objects reported / drawn",
    "decode_ms": "decoding at reduced size, ms",
    "detect_ms": "detection, ms",
    "train_s": "training, s",
    "peak_mb": "peak memory, MB",
}


def as_jpeg(pixels: np.ndarray) -> bytes:
    return cv2.imencode(".jpg", pixels[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tobytes()


def write_dataset(path: Path, photos: int, classes: int) -> None:
    valves = demo_dataset(photos, classes=["valve"])
    kinds, scenes = list(valves.classes), list(valves.photos)
    for index, (negative, order) in enumerate(COLOURINGS[: classes - 1], start=1):
        pliers, name = demo_dataset(FURTHER_PHOTOS, index, ["pliers"]), f"pliers{index}"
        kinds.append(replace(pliers.classes[0], name=name, category_id=None))
        for photo in pliers.photos:
            pixels = decode_image(photo.read())[..., order]
            read = partial(bytes, as_jpeg(255 - pixels if negative else pixels))
            labels = tuple(replace(label, class_name=name) for label in photo.labels)
            scenes.append(replace(photo, name=f"{name}_{photo.name}", read=read, labels=labels))
    export_dataset(Dataset(tuple(kinds), tuple(scenes)), "coco", path)


def time_training(archive: Path, preset: str, bundle: Path) -> Record:
    dataset = partwise.load_dataset(archive)
    start = time.perf_counter()
    model = partwise.train(dataset, preset=preset)
    figures = {"train_s": time.perf_counter() - start, "peak_mb": peak_mb()}
    model.save(bundle)
    return figures


def train(bundle: Path, preset: str, photos: int = PHOTOS, classes: int = 1) -> Record:
    """The photos are drawn apart and read from disk, so that they count in no figure."""
    archive = bundle.with_suffix(".zip")
    in_child(write_dataset, archive, photos, classes)
    return in_child(time_training, archive, preset, bundle)


def write_scenes(paths: list[Path], drawn: Size, saved: Size, objects: int) -> None:
    for seed, path in enumerate(paths):
        jpeg = demo_scene(seed, size=drawn, objects=objects, classes=["valve"]).read()
        if saved != drawn:
            method = cv2.INTER_AREA if saved < drawn else cv2.INTER_CUBIC
            pixels = cv2.resize(decode_image(jpeg), saved, interpolation=method)
            # A camera's grain, without which an enlarged photo would decode too quickly.
            grain = np.random.default_rng(seed).integers(0, 5, pixels.shape, np.uint8)
            jpeg = as_jpeg(cv2.add(pixels, grain))
        path.write_bytes(jpeg)


def time_detection(bundle: Path, paths: list[Path], drawn: Size, objects: int) -> Record:
    files = [path.read_bytes() for path in paths]
    size = None if drawn == USUAL else OBJECT_SIZE
    detect = partial(partwise.load_model(bundle).detect, object_size=size)
    detect(files[0])
    detections, detect_ms = time_each(detect, files)
    found = sum(len(each.objects) for each in detections)
    figures = {"found": f"{found} / {objects * len(files)}", "detect_ms": detect_ms}
    figures["peak_mb"] = peak_mb()
    if (zoom := drawn[0] / open_picture(files[0]).width) < 1:
        _, figures["decode_ms"] = time_each(lambda f: open_picture(f).pixels(zoom).shape, files)
    return figures


def detect(
    bundle: Path, drawn: Size = USUAL, saved: Size | None = None, objects: int = 1
) -> Record:
    """Time scenes that are `drawn` at one size, with valves as large as ever, and then resized."""
    saved = saved or drawn
    count = 20 if saved <= ROOMY else 3
    paths = [bundle.with_name(f"scene{index}.jpg") for index in range(count)]
    in_child(write_scenes, paths, drawn, saved, objects)
    return in_child(time_detection, bundle, paths, drawn, objects)


def rows(piece: str, folder: Path, arguments: argparse.Namespace) -> Iterator[tuple[str, Record]]:
    usual, other = folder / "usual.safetensors", folder / "other.safetensors"
    if piece != "training" and not usual.exists():
        train(usual, arguments.preset)
    if piece == "pixels":
        for width in arguments.widths:
            size, name = (width, width * 3 // 4), f"{width}×{width * 3 // 4}"
            yield f"{name}, the same scene", detect(usual, saved=size)
            if size != USUAL:
                amount = "more" if size > USUAL else "less"
                yield f"{name}, {amount} of the scene, with `object_size`", detect(usual, size)
    elif piece == "objects":
        for count in arguments.objects:
            yield f"objects: {count}, in {ROOMY[0]}×{ROOMY[1]}", detect(usual, ROOMY, objects=count)
    elif piece == "classes":
        for count in arguments.classes:
            if count > 1:
                train(other, arguments.preset, classes=count)
            yield f"classes: {count}, one in the photo", detect(other if count > 1 else usual)
    else:
        for count in arguments.photos:
            yield f"training photos: {count}", train(other, arguments.preset, count)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("pieces", nargs="*", default=PIECES, help=f"any of {', '.join(PIECES)}")
    parser.add_argument("--preset", choices=get_args(Preset), default="fast")
    parser.add_argument("--widths", type=int, nargs="+", default=[320, 640, 4000, 8000])
    parser.add_argument("--objects", type=int, nargs="+", default=[1, 20])
    parser.add_argument(
        "--classes", type=int, nargs="+", default=[1, 2, 10], choices=range(1, len(COLOURINGS) + 2)
    )
    parser.add_argument("--photos", type=int, nargs="+", default=[20, 200, 2000])
    arguments = parser.parse_args()
    if unknown := set(arguments.pieces) - set(PIECES):
        parser.error(f"no such piece: {', '.join(sorted(unknown))}")
    with tempfile.TemporaryDirectory() as folder:
        for piece in arguments.pieces:
            measured = rows(piece, Path(folder), arguments)
            print_table(COLUMNS, [{"case": case} | figures for case, figures in measured])


if __name__ == "__main__":
    main()
