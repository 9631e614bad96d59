"""Converts the tree of a version 1 bundle, which named every node after its class of that time."""

import re
from typing import Any

import numpy as np

Node = dict[str, Any]  # a stored dataclass: its fields, with arrays in place, and "$type"

_SEARCH_SETTINGS = {
    "min_peak": 0.04,
    "strong_peak": 0.15,
    "weak_peaks": 3,
    "leading_groups": 8,
    "scale_reach": 1.7,
    "group_weight": 0.2,
    "duplicate_distance": 0.3,
    "support_radius": 0.2,
}
_DECODING = {
    "peak_spread": 0.04,
    "body_spread": 0.06,
    "voters": 96,
    "voter_spread": 0.4,
    "ownership": 0.0,
    "windows": [8.0, 30.0, 30.0],
}
_SCORING = {
    "search_cap": 2.0,
    "first_look_cap": 1.4,
    "learned_part_weight": 0.3,
    "always_looked_at": 3,
    "rival_share": 0.35,
    "retry_scores": [0.0, 0.0],
    "size_power": 0.0,
    "none_seen": 1.0,
}
_SUPPRESSION = {
    "part_distance": 0.18,
    "centre_distance": 0.35,
    "landmark_distance": 0.13,
    "candidate_iou": 0.6,
    "same_iou": 1.0,
    "iou": 0.45,
    "containment": 0.8,
    "runner_up_share": 0.0,
    "whole_bonus": 1.0,
    "borrowed_share": 2.0,
}
# Poses had no confidence, and moved the parts whenever they fitted them.
_POSE_CALIBRATION = {
    "slope": 1.0,
    "intercept": 0.0,
    "spread": 0.0,
    "min_confidence": 0.0,
    "max_reprojection": 0.05,
}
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
            node["pyramid"] = {"level_ratio": 2.3, "shared_ratio": 1.35, "max_pixels": 1e9}
            node |= {"rival_iou": 0.7, "runner_up_share": 0.3}
        case {"$type": "finder"}:
            _update_detector(node)
        case {"$type": "layout", "labelled": _}:
            node["any_angle"] = node.pop("quarter_turns") or node["turns"]
            _rename(node, turns="aligned")
        case {"$type": "search", "stage": _}:
            node["settings"] = _SEARCH_SETTINGS
        case {"$type": "group_model"}:
            _rename(node, turns="any_angle")
            node["association"] = {"partners": 3}
        case {"$type": "stage"}:
            node["vote_step"] = 2
        case {"$type": "second_look"}:
            _rename(node, doubt="vote_covariance")
            node["decoding"] = _DECODING | {"peak_error": node.pop("peak_error")}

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


def _update_detector(node: Node) -> None:
    _rename(node, kind="object_class", layout="shape")
    looks, curve = node.pop("looks"), node.pop("part_calibration")
    node["scoring"] = _SCORING | {
        "settled": 0.15 if looks > 1 else 0.22,
        "repeats": max(looks - 1, 1),
    }
    node["suppression"] = _SUPPRESSION
    node["pose_calibration"] = _POSE_CALIBRATION
    # A part's score was the mean of two of today's cues: its peak and its voted visibility.
    score, ones = np.array([0.5, 0, 0, 0.5, 0, 0]), np.ones(len(node["object_class"]["parts"]))
    node["part_visibility"] = {"weights": score, "intercepts": -node.pop("seen_score") * ones}
    node["part_confidence"] = {
        "weights": curve["slope"] * score,
        "intercepts": curve["intercept"] * ones,
    }


def _rename(node: Node, **new_names: str) -> None:
    node.update({new: node.pop(old) for old, new in new_names.items()})
