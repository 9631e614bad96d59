"""Photos and their labels: reading, checking and writing them."""

from typing import TYPE_CHECKING

from partwise.data.dataset import Dataset, Label, ObjectClass, Photo, Split, Visibility
from partwise.lazy import lazy_exports

if TYPE_CHECKING:
    from partwise.data.cleaning import NO_BOX, check_classes, clean_labels
    from partwise.data.export import ExportFormat, export_dataset
    from partwise.data.loading import load_dataset
    from partwise.data.placing import Coordinates
    from partwise.data.survey import count_parts

__all__ = [
    "NO_BOX",
    "Coordinates",
    "Dataset",
    "ExportFormat",
    "Label",
    "ObjectClass",
    "Photo",
    "Split",
    "Visibility",
    "check_classes",
    "clean_labels",
    "count_parts",
    "export_dataset",
    "load_dataset",
]

# Imported on first use, so that a process that only detects never loads the label readers.
_HOMES = {
    "NO_BOX": "cleaning",
    "Coordinates": "placing",
    "ExportFormat": "export",
    "check_classes": "cleaning",
    "clean_labels": "cleaning",
    "count_parts": "survey",
    "export_dataset": "export",
    "load_dataset": "loading",
}

__getattr__ = lazy_exports(__name__, _HOMES)
