"""Finds the objects that nobody has labelled, before they can be learned as clutter.

Many tools list every photo, labelled or not, and people miss objects. A rough detector that has
been taught no false candidate runs on the photos that it didn't learn from. What it scores about
as high as the labelled objects is taken for one.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from partwise.arrays import Floats
from partwise.bases import Basis
from partwise.cores import side_by_side
from partwise.data.dataset import Label
from partwise.geometry.boxes import overlap
from partwise.recognisers.parts.detector import ClassDetector, Instances
from partwise.recognisers.parts.scenes import Scene

HALVES = (0, 2, 4), (1, 3)  # of the folds: each is screened by a detector that learned the other
_AS_PLAIN = 0.85  # of the labelled objects' median score
_WORTH_A_LOOK = 0.6  # of their median score in the search
_SAME_IOU = 0.5
_ON_A_LABEL = 0.4  # of a candidate's box: with more inside a label's, it is no further object
_REFERENCES = 40  # labelled objects that are looked at, at most
_DISTRUSTED = 0.25  # of the photos listed as empty: if more show an object, none is trusted


def screen(
    detectors: Sequence[ClassDetector], class_index: int, scenes: Sequence[Scene], basis: Basis
) -> dict[Scene, list[Label]]:
    """Ignored labels for the scenes that need them. `detectors` held out each of `HALVES`."""
    object_class = detectors[0].object_class

    def search(scene: Scene) -> tuple[Scene, ClassDetector, Instances, Instances]:
        detector, tiles = detectors[scene.fold not in HALVES[0]], scene.tiles_for(class_index)
        found = detector.candidates([detector.search(t, detector.shape) for t in tiles], 0)
        boxes, labels = detector.shape.boxes(found.landmarks), scene.photo.labels
        own = np.array([a.box_xywh for a in labels if a.class_name == object_class.name])
        on_label = overlap(boxes, np.array([a.box_xywh for a in labels]), of_first=True)
        hits = overlap(boxes, own) > _SAME_IOU
        true = found[np.unique(hits.argmax(axis=0)[hits.any(axis=0)]) if hits.size else []]
        return scene, detector, true, found[on_label.max(axis=1, initial=0) < _ON_A_LABEL]

    rows = side_by_side(search, [s for s in scenes if s.tiles_for(class_index) and not s.drawn])
    searched = [score for row in rows for score in row[2].scores]
    least = _WORTH_A_LOOK * np.median(searched) if searched else np.inf
    if not any((row[3].scores >= least).any() for row in rows):
        return {}
    step = len(searched) // _REFERENCES + 1
    looked = [d.examine(basis, scene.canvas, true[::step], 0).scores for scene, d, true, _ in rows]
    bar = _AS_PLAIN * np.median(np.concatenate(looked))

    def ignored(box: Floats) -> Label:
        count = len(object_class.parts)
        x, y, width, height = box.tolist()
        unlabelled = np.zeros((count, 2)), np.zeros(count, int)
        return Label(object_class.name, (x, y, width, height), *unlabelled, ignored=True)

    suspects = {}
    for scene, detector, _, others in rows:
        others = detector.examine(basis, scene.canvas, others[others.scores >= least], bar)
        if len(boxes := detector.shape.boxes(others.landmarks[others.scores >= bar])):
            suspects[scene] = [ignored(box) for box in boxes]
    empty = [scene for scene, *_ in rows if not scene.photo.shown_classes]
    if sum(scene in suspects for scene in empty) > _DISTRUSTED * len(empty):
        for scene in empty:
            suspects[scene] = [ignored(np.array([0, 0, scene.photo.width, scene.photo.height]))]
    return suspects


def with_labels(scene: Scene, labels: Sequence[Label]) -> Scene:
    """The scene with further labels."""
    photo = replace(scene.photo, labels=(*scene.photo.labels, *labels))
    return replace(scene, photo=photo) if labels else scene
