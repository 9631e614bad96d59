"""Every kind of model through HTTP: accuracy, and the time to train and to answer.

    python -m benchmarks.kinds FOLDER [--set openfield_mouse] [--kinds parts ...]

A detector trains on the set's train.json and is scored on its test.json and on clutter/images. The
categoriser trains on every second photo of caltech101_20, and is scored on the others.
"""

import argparse
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import httpx
import numpy as np
from benchmarks.measuring import Record, print_table
from benchmarks.servers import launcher, wait_for_job, zipped

import partwise
from partwise.evaluation.metrics import evaluate
from partwise.options import Kind

COLUMNS = {
    "kind": "kind",
    "set": "set",
    "box_ap50": "box AP50",
    "f1": "F1",
    "accuracy": "accuracy",
    "alarms": "false alarms a clutter photo",
    "train_s": "training, s",
    "answer_ms": "a photo, ms",
    "bundle_mb": "bundle, MB",
}


def ask(client: httpx.Client, path: str, images: Sequence[bytes]) -> tuple[list[Any], float]:
    """The replies, and the median milliseconds that one took."""
    replies, seconds = [], []
    for image in images:
        start = time.perf_counter()
        replies.append(client.post(path, content=image).raise_for_status().json())
        seconds.append(time.perf_counter() - start)
    return replies, 1000 * float(np.median(seconds))


def measure(client: httpx.Client, data: Path, name: str, kind: str) -> Record:
    if kind == "categoriser":
        whole = partwise.load_dataset(data / (name := "caltech101_20"), folders_as_classes=True)
        training, test = replace(whole, photos=whole.photos[::2]), whole.photos[1::2]
    else:
        training = partwise.load_dataset(data / name / "train.json")
        test = partwise.load_dataset(data / name / "test.json").photos
    upload = {"file": ("photos.zip", zipped(training))}
    client.post("/v1/datasets", data={"name": kind}, files=upload).raise_for_status()
    start = time.perf_counter()
    job = client.post("/v1/models", json={"name": kind, "dataset": kind, "kind": kind})
    if (ended := wait_for_job(client, job.raise_for_status().json()))["status"] != "succeeded":
        raise RuntimeError(f"Training a {kind} failed: {ended['error']}")
    record: Record = {"kind": kind, "set": name, "train_s": time.perf_counter() - start}

    bundle = client.get(f"/v1/models/{kind}/versions/1/bundle").raise_for_status().content
    route = f"/v1/models/{kind}/{'classify' if kind == 'categoriser' else 'detect'}"
    replies, record["answer_ms"] = ask(client, route, [photo.read() for photo in test])
    record["bundle_mb"] = len(bundle) / 1e6
    if kind == "categoriser":
        pairs = zip(replies, test, strict=True)
        right = [r["classes"][0]["class"] == photo.labels[0].class_name for r, photo in pairs]
        return record | {"accuracy": float(np.mean(right))}
    model = partwise.load_model(bundle)
    found = ((photo, model.detect(photo.read(), min_confidence=0.01)) for photo in test)
    scores = evaluate(found, model.classes, model.threshold)
    clutter = [path.read_bytes() for path in sorted((data / "clutter" / "images").iterdir())]
    alarms = np.mean([len(reply["objects"]) for reply in ask(client, route, clutter)[0]])
    return record | {"box_ap50": scores.box_ap50, "f1": scores.f1, "alarms": float(alarms)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds the sets")
    parser.add_argument("--set", default="openfield_mouse")
    parser.add_argument("--kinds", nargs="+", choices=get_args(Kind), default=get_args(Kind))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, launcher(Path(folder)) as launch:
        client = launch("serve").client
        records = [measure(client, arguments.data, arguments.set, kind) for kind in arguments.kinds]
    print_table(COLUMNS, records)


if __name__ == "__main__":
    main()
