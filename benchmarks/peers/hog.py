"""dlib's HOG detector and shape predictor, one pair a class. The setting is the SVM's C.

The detector has one window shape, so it learns squares about the objects. The box that is reported
is rebuilt from the predicted parts.
"""

import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import dlib
import numpy as np
from benchmarks.peers.exchange import (
    Answer,
    Example,
    Found,
    Task,
    decode,
    found_by_parts,
    relative_margin,
    serve,
    time_each,
)

_SMALL_OBJECT_PX, _LEAST_SQUARE_PX = 100, 90  # the window is 80 px, and finds nothing smaller
_LEAST_ZOOM = 0.4  # keeps the detail that the shape predictor needs
_LISTED = 5  # objects a class and photo
_NO_PART = 2**63 - 1  # dlib's OBJECT_PART_NOT_PRESENT


@dataclass(frozen=True)
class Finder:
    kind: int
    zoom: float
    margin: np.ndarray  # of the box about the parts, in shares of their span
    detector: dlib.fhog_object_detector
    predictor: dlib.shape_predictor

    def find(self, jpeg: bytes) -> list[Found]:
        pixels, objects = decode(jpeg, self.zoom), []
        squares, scores, _ = self.detector.run(pixels, 0, -1.0)
        for square, score in zip(list(squares)[:_LISTED], scores, strict=False):
            shape = self.predictor(pixels, square)
            parts = np.array([(point.x, point.y) for point in shape.parts()]) / self.zoom
            objects.append(found_by_parts(self.kind, score, parts, self.margin))
        return objects


def as_shape(example: Example, zoom: float) -> dlib.full_object_detection:
    reach = max(example.length * zoom, _LEAST_SQUARE_PX) / 2
    corners = np.r_[example.centre * zoom - reach, example.centre * zoom + reach]
    points = [
        dlib.point(round(x), round(y)) if known else dlib.point(_NO_PART, _NO_PART)
        for (x, y), known in zip(example.parts_xy * zoom, example.known, strict=True)
    ]
    return dlib.full_object_detection(dlib.rectangle(*map(round, corners)), points)


def train(task: Task, kind: int) -> Finder:
    examples = [example for example in task.examples if example.kind == kind]
    small = np.quantile([example.length for example in examples], 0.1)
    zoom = max(_SMALL_OBJECT_PX / float(small), _LEAST_ZOOM)
    photos = [decode(jpeg, zoom) for jpeg in task.training]
    shapes: list[list[dlib.full_object_detection]] = [[] for _ in photos]
    for example in examples:
        shapes[example.photo].append(as_shape(example, zoom))

    options = dlib.simple_object_detector_training_options()
    options.C, options.num_threads, options.upsample_limit = task.setting, task.threads, 0
    squares = [[shape.rect for shape in each] for each in shapes]
    with tempfile.TemporaryDirectory() as folder:  # only a detector read from a file gives scores
        path = str(Path(folder) / "detector.svm")
        dlib.train_simple_object_detector(photos, squares, options).save(path)
        detector = dlib.fhog_object_detector(path)

    # For few examples, dlib advises many random starts and small, slowly learning trees.
    options = dlib.shape_predictor_training_options()
    options.oversampling_amount, options.oversampling_translation_jitter = 100, 0.1
    options.nu, options.tree_depth, options.num_threads = 0.1, 3, task.threads
    predictor = dlib.train_shape_predictor(photos, shapes, options)

    return Finder(kind, zoom, relative_margin(examples), detector, predictor)


def run(task: Task) -> Answer:
    start = time.perf_counter()
    finders = [train(task, kind) for kind in sorted({example.kind for example in task.examples})]
    train_s = time.perf_counter() - start
    objects, detect_ms = time_each(
        lambda jpeg: [item for finder in finders for item in finder.find(jpeg)], task.test
    )
    return {"train_s": train_s, "detect_ms": detect_ms, "objects": objects}


if __name__ == "__main__":
    serve(run)
