"""Accuracy of the parts recogniser on the bases that need no download.

    python -m benchmarks.classical FOLDER [auto] [families] [classifiers] [others]

Each row trains on a set's train.json and scores its test.json, and the photos of clutter/images.
"""

import argparse
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any, get_args

import partwise
from partwise.evaluation.metrics import evaluate
from partwise.options import ClassifierName

FAMILIES = ("eigen", "gabor", "invariants")
AUTO_SETS = ("glue_tubes", "fly_wings", "openfield_mouse", "mirror_mouse", "willow_duck")
FAMILY_SETS = ("fly_wings", "openfield_mouse")
GROUPS = ("auto", "families", "classifiers", "others")


def runs(group: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """The set and the training options of each row."""
    if group == "auto":
        yield from ((name, {"basis": "auto"}) for name in AUTO_SETS)
    elif group == "families":
        yield from ((name, {"basis": basis}) for name, basis in product(FAMILY_SETS, FAMILIES))
    elif group == "classifiers":
        others = [name for name in get_args(ClassifierName) if name != "kernel_ridge"]
        for name, basis, classifier in product(FAMILY_SETS, FAMILIES, others):
            yield name, {"basis": basis, "part_classifier": classifier}
    else:
        for basis in ("derivatives", "sinusoids", "polar_fourier", "gradients", "haar", "colour"):
            yield "openfield_mouse", {"basis": basis}
        yield "openfield_mouse", {"basis": "gabor", "filter": "shared"}
        yield "openfield_mouse", {"basis": "gabor", "radial": True}


def measure(data: Path, name: str, options: dict[str, Any]) -> str:
    training, test = (partwise.load_dataset(data / name / f"{s}.json") for s in ("train", "test"))
    start = time.perf_counter()
    model = partwise.train(training, **options)
    trained = time.perf_counter()
    pairs = [(photo, model.detect(photo.read(), min_confidence=0.01)) for photo in test.photos]
    detect_ms = 1000 * (time.perf_counter() - trained) / len(pairs)
    scores = evaluate(pairs, model.classes, model.threshold)
    clutter = sorted((data / "clutter" / "images").iterdir())
    alarms = sum(len(model.detect(path).objects) for path in clutter) / len(clutter)
    setting = ", ".join(f"{option}={value}" for option, value in options.items())
    if choice := model.report.details.get("auto_basis"):
        setting += f" ({' + '.join(choice['chosen'])})"
    return (
        f"| {name} | {setting} | {scores.keypoint_ap:.3f} | {scores.box_ap50:.3f} | {alarms:.2f} "
        f"| {trained - start:.0f} | {detect_ms:.0f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds the sets")
    parser.add_argument("groups", nargs="*", default=GROUPS[:2], help=f"any of {', '.join(GROUPS)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.groups) - set(GROUPS):
        parser.error(f"no such group: {', '.join(sorted(unknown))}")
    print("| set | options | AP | box AP50 | false alarms a clutter photo | train s | detect ms |")
    print("|---" * 7 + "|")
    for group in arguments.groups:
        for name, options in runs(group):
            print(measure(arguments.data, name, options), flush=True)


if __name__ == "__main__":
    main()
