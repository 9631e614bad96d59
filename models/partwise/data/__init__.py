"""Photos and their labels: reading, checking and writing them."""

from typing import TYPE_CHECKING

from partwise.data.dataset import Dataset, Label, ObjectClass, Photo, Split, Visibility
from partwise.lazy import lazy_exports

if TYPE_CHECKING:
    from partwise.data.export import ExportFormat, export_dataset
    from partwise.data.importing.convert_coordinates import Coordinates
    from partwise.data.importing.load import load_dataset
    from partwise.data.importing.validate_labels import NO_BOX, check_classes, clean_labels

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
    "export_dataset",
    "load_dataset",
]

# Imported on first use, so that a process that only detects never loads the label readers.
_HOMES = {
    "NO_BOX": "importing.validate_labels",
    "Coordinates": "importing.convert_coordinates",
    "ExportFormat": "export",
    "check_classes": "importing.validate_labels",
    "clean_labels": "importing.validate_labels",
    "export_dataset": "export",
    "load_dataset": "importing.load",
}

__getattr__ = lazy_exports(__name__, _HOMES)
