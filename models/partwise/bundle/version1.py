"""Converts the tree of a version 1 bundle, which named every node after its class of that time."""

import re
from typing import Any

Node = dict[str, Any]  # a stored dataclass: its fields, with arrays in place, and "$type"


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
