"""Converts the tree of a version 1 bundle, which named every node after its class of that time."""

import re
from typing import Any

Node = dict[str, Any]  # a stored dataclass: its fields, with arrays in place, and "$type"

_BOX_DECODER = {
    "voting_iou": 0.5,
    "peaks_per_window": 3,
    "same_class_iou": 0.35,
    "same_class_inside": 0.7,
    "any_class_iou": 0.6,
}


def convert(tree: Any) -> Any:
    """The same model in version 2. A node's children are converted before it."""
    if isinstance(tree, list):
        return [convert(item) for item in tree]
    if not isinstance(tree, dict) or not isinstance(tree.get("$type"), str):
        return tree
    node = {key: convert(value) for key, value in tree.items()}
    node["$type"] = re.sub(r"\B(?=[A-Z])", "_", node["$type"]).lower()  # as in `tags.py`
    _update(node)
    return node


def _update(node: Node) -> None:
    """Bring one node up to date. New settings get the values that version 1 had as constants."""
    match node:
        # The parts recogniser
        case {"$type": "parts_recogniser"}:
            _rename(node, finders="detectors")
        case {"$type": "finder"}:
            _rename(node, kind="object_class", layout="shape")
        case {"$type": "second_look"}:
            _rename(node, doubt="vote_covariance")

        # The sliding window and the Hough forest
        case {"$type": "search", "window": window}:
            length = 8 * max(window["columns"], window["rows"])
            node["pyramid"] = {
                "level_ratio": node.pop("step"),
                "shared_ratio": 1,
                "max_pixels": 5e8,
            }
            node["tiling"] = {"max_side_px": 1024, "overlap_px": length + 32, "centred": True}
            node["tiling"] |= {"border_px": 8, "multiple_px": 16}
            for sizes in node["sizes"]:
                sizes["smallest_px"] = max(16, length / 4)
        case {"$type": "sliding_window"}:
            _rename(node, second_opinion="kernel_scorer")
            node["decoder"] = _BOX_DECODER | {"min_peak_score": -1.1, "voting_margin": 0.6}
            node |= {"max_box_shift": 0.25, "min_box_side": 0.02}
        case {"$type": "hough_forest"}:
            node["decoder"] = _BOX_DECODER | {"min_peak_score": 0.1, "voting_margin": 0.07}
            node |= {"bins_per_cell": 2, "vote_sigma": 0.04, "min_leaf_share": 0.2}

        # The categoriser, and what all kinds share
        case {"$type": "categoriser"}:
            _rename(node, description="descriptor")
        case {"$type": "layout", "usual": _}:
            _rename(node, usual="mean")
        case {"$type": "patches"}:
            node["position_weight"] = 2.0
        case {"$type": "subcategories"}:
            _rename(node, kinds="centres", usual="mean")
            node["segmenter"] = {
                "pixels_a_cell": 3,
                "compactness": 100.0,
                "leaves": 24,
                "position_weight": 1.5,
            }


def _rename(node: Node, **new_names: str) -> None:
    node.update({new: node.pop(old) for old, new in new_names.items()})
