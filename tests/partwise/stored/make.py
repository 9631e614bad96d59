"""Writes a model of each kind in the current bundle format, each with its answers.

    python tests/partwise/stored/make.py [NAME ...]

Run it when a new format version is released, and never again for that version: its files stand for
what users have.
"""

import json
import lzma
import sys
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import safetensors.numpy

import partwise
from partwise.bundle import FORMAT_VERSION
from partwise.data import Dataset
from partwise.data.demo import DEMO_CLASSES, Plant, demo_dataset, demo_scene

HERE = Path(__file__).parent
CAMERA = (800.0, 0.0, 320.0, 0.0, 800.0, 240.0, 0.0, 0.0, 1.0)
# The transformer's 17 MB are left out of the file; the test takes them from the published weights.
LEFT_OUT = "model.recogniser.further_basis."


def desk(seed, size=(640, 480)):
    """A valve at any angle, and pliers that are nearly upright."""
    rng, (width, height) = np.random.default_rng(seed), size
    plants = [
        Plant(name, x * width, rng.uniform(0.35, 0.65) * height, angle, rng.uniform(0.9, 1.15))
        for name, x, angle in zip(
            ("valve", "pliers"),
            rng.permutation([0.27, 0.73]),
            rng.uniform(-1, 1, 2) * (180, 10),
            strict=True,
        )
    ]
    if seed % 3 == 0:
        plants[0] = replace(plants[0], covered=("inlet",))
    return demo_scene(seed, size=size, objects=plants)


def desks():
    """The valve has 3-D geometry."""
    valve, pliers = DEMO_CLASSES
    parts = Plant("valve", 0, 0).parts
    valve = replace(
        valve, parts_xyz_mm=tuple((p.real / 2, p.imag / 2, 0.0) for p in parts.tolist())
    )
    return Dataset((valve, pliers), tuple(desk(seed) for seed in range(100, 116)), CAMERA)


def valves():
    return demo_dataset(12, classes=["valve"])


def boxes():
    """Wide and tall boxes with no parts, so that quarter turns are learned."""
    photos = []
    for n in range(12):
        plant = Plant("pliers", 200 + 20 * n, 240, 90 * n + n % 5)
        photo = demo_scene(200 + n, objects=[plant])
        bare = replace(photo.labels[0], parts_xy=np.zeros((0, 2)), visibility=np.zeros(0, int))
        photos.append(replace(photo, labels=(bare,)))
    return Dataset((replace(DEMO_CLASSES[1], parts=()),), tuple(photos))


def close_ups():
    photos = (
        demo_scene(300 + n, size=(320, 240), objects=[Plant(name, 160, 120, 3 * n)], clutter=0)
        for n, name in enumerate(["valve", "pliers"] * 5)
    )
    return Dataset(DEMO_CLASSES, tuple(photos))


# Most have a classical basis, which keeps the backbone's weights out of the file.
SMALL = {"basis": ["gradients", "colour"]}
CATEGORISER = {"kind": "categoriser", "basis": "gradients"}
MODELS = {
    "default": (desks, {}),
    "accurate": (valves, {"preset": "accurate"}),
    "boxes": (boxes, {**SMALL, "second_look": False, "group_classifier": "gaussian"}),
    "hough_forest": (desks, {**SMALL, "kind": "hough_forest"}),
    "sliding_window": (desks, {**SMALL, "kind": "sliding_window", "window_kernel": "intersection"}),
    "sliding_window_turns": (boxes, {**SMALL, "kind": "sliding_window"}),
    "categoriser": (
        close_ups,
        {
            **CATEGORISER,
            "basis": ["gabor", "haar", "invariants", "polar_fourier", "sinusoids"],
            "radial": True,
            "group_classifier": "svm" if FORMAT_VERSION == 1 else "mvc",  # unused, yet accepted
        },
    ),
    "categoriser_exemplar": (close_ups, {**CATEGORISER, "method": "exemplar"}),
    "categoriser_regions": (
        close_ups,
        {**CATEGORISER, "method": "global_metric", "subcategories": True},
    ),
}
PHOTOS = {
    "desk.jpg": lambda: desk(3),
    "wide.jpg": lambda: desk(4, (800, 400)),
    "close.jpg": lambda: demo_scene(5, size=(320, 240), objects=[Plant("pliers", 160, 120, 4)]),
}


def write(name):
    dataset, options = MODELS[name]
    model = partwise.train(dataset(), **options)
    answers = {
        photo: [asdict(found) for found in model.detect(HERE / photo).objects] for photo in PHOTOS
    }
    content = model.to_bytes()
    if name == "accurate":
        header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
        arrays = safetensors.numpy.load(content)
        kept = {key: array for key, array in arrays.items() if not key.startswith(LEFT_OUT)}
        content = safetensors.numpy.save(kept, header["__metadata__"])
    folder = HERE / f"format-{FORMAT_VERSION}"
    folder.mkdir(exist_ok=True)
    (folder / f"{name}.safetensors.xz").write_bytes(lzma.compress(content))
    rounded = json.loads(json.dumps(answers), parse_float=lambda text: round(float(text), 4))
    (folder / f"{name}.json").write_text(json.dumps(rounded) + "\n")


if __name__ == "__main__":
    for name, draw in PHOTOS.items():
        if not (HERE / name).exists():
            (HERE / name).write_bytes(draw().read())
    for name in sys.argv[1:] or MODELS:
        write(name)
