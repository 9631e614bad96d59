"""Results in the forms that other tools read: one pure converter a format, none doing any I/O.

Tables take (photo name or frame number, detections) pairs and yield text as the pairs arrive, so a
video of any length needs no more memory than a frame.
"""

from partwise.outputs.coco import to_coco
from partwise.outputs.deeplabcut import to_deeplabcut
from partwise.outputs.label_studio import to_label_studio
from partwise.outputs.native import classification_to_json, to_json
from partwise.outputs.roboflow import classification_to_roboflow, to_roboflow
from partwise.outputs.table import classifications_to_csv, to_csv
from partwise.outputs.tps import to_tps

__all__ = [
    "classification_to_json",
    "classification_to_roboflow",
    "classifications_to_csv",
    "to_coco",
    "to_csv",
    "to_deeplabcut",
    "to_json",
    "to_label_studio",
    "to_roboflow",
    "to_tps",
]
