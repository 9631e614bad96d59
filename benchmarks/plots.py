"""Draws accuracy against training time and against labels, and how far a confidence can be trusted.

    python -m benchmarks.plots RESULTS.json ... [--out docs/images]

The files are those of `benchmarks.accuracy --json` and `benchmarks.peers --json`. Where two hold
the same run, the later one counts. The plot against labels shows the runs made with --photos.
"""

import argparse
import json
import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from benchmarks.accuracy import is_standard
from benchmarks.measuring import Record, latest
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter

# By method: its name, a colour that the colour-blind can tell from the others, and a marker.
STYLES = {
    "partwise fast": ("partwise, fast", "#0072B2", "o"),
    "partwise accurate": ("partwise, accurate", "#009E73", "D"),
    "partwise finetuned": ("partwise, finetuned", "#000000", "*"),
    "sleap": ("SLEAP", "#CC79A7", "v"),
    "deeplabcut": ("DeepLabCut 3", "#E69F00", "P"),
    "network": ("fine-tuned ResNet-18", "#D55E00", "s"),
    "dlib": ("dlib", "#777777", "^"),
}
_EDGES = (0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 1.0)  # of the bins of confidence
_ACROSS = 3  # panels


def average_precision(record: Record) -> float | None:
    """Keypoint AP, or box AP50 where there are no parts. None for a run that was only timed."""
    return record.get("box_ap50") if record.get("keypoint_ap") is None else record["keypoint_ap"]


def is_peer(record: Record) -> bool:
    return not record["method"].startswith("partwise")


def timed_runs(records: Sequence[Record]) -> list[Record]:
    """Those on the whole of train.json, with no option changed but the effort."""
    return [
        record
        for record in records
        if not record.get("subset")
        and (is_peer(record) or re.fullmatch(r"(finetune_steps=\d+)?", record["setting"]))
    ]


def counted_runs(records: Sequence[Record]) -> list[Record]:
    """Those on a chosen number of photos: each preset as it comes, and each peer's longest."""
    runs = {
        (record["set"], record["method"], record["photos"]): record
        for record in sorted(records, key=lambda record: record["train_s"])
        if record.get("subset") and (is_peer(record) or record["setting"] == record["subset"])
    }
    return list(runs.values())


def accuracy_figure(records: Sequence[Record], x: Callable[[Record], float], title: str) -> Figure:
    """A panel for each set and a line for each method, over a logarithmic `x`."""
    names = sorted({record["set"] for record in records})
    across, down = min(len(names), _ACROSS), math.ceil(len(names) / _ACROSS)
    figure = Figure(figsize=(1 + 3 * max(across, 2), 1 + 2.5 * down), layout="constrained")
    panels = figure.subplots(down, across, sharex=True, sharey=True, squeeze=False).ravel()
    lines = {}
    for name, panel in zip(names, panels, strict=False):
        for method, (label, colour, marker) in STYLES.items():
            runs = [r for r in records if (r["set"], r["method"]) == (name, method)]
            if points := sorted((x(r), average_precision(r)) for r in runs):
                [lines[label]] = panel.plot(*np.transpose(points), color=colour, marker=marker)
        panel.set(title=name, xscale="log", ylim=(-0.04, 1.04))
        panel.xaxis.set_major_formatter(FormatStrFormatter("%g"))
        panel.grid(alpha=0.3)
    panels[0].set_xlim(min(map(x, records)) / 1.5, max(map(x, records)) * 1.5)
    for panel in panels[len(names) :]:
        panel.remove()
    figure.supxlabel(title)
    boxes = any(record.get("keypoint_ap") is None for record in records)
    figure.supylabel("keypoint AP, or box AP50" if boxes else "keypoint AP")
    figure.legend(lines.values(), lines, loc="outside upper center", ncols=4, frameon=False)
    return figure


def time_figure(records: Sequence[Record]) -> Figure:
    figure = accuracy_figure(
        records, lambda record: record["train_s"] / record["classes"], "training, seconds a class"
    )
    low, high = figure.axes[0].get_xlim()
    figure.axes[0].set_xlim(min(1, low), max(100, high))
    return figure


def labels_figure(records: Sequence[Record]) -> Figure:
    figure = accuracy_figure(records, lambda record: record["photos"], "labelled photos")
    figure.axes[0].set_xticks(sorted({record["photos"] for record in records}))
    figure.axes[0].minorticks_off()
    return figure


def reliability(outcomes: Sequence[tuple[float, bool]]) -> np.ndarray:
    """(3, bins that aren't empty): the mean confidence, the share that is right, and the count."""
    confidence, right = np.reshape(outcomes, (-1, 2)).T
    counts, total, hits = (
        np.histogram(confidence, _EDGES, weights=weights)[0]
        for weights in (None, confidence, right)
    )
    used = counts > 0
    return np.stack([total[used] / counts[used], hits[used] / counts[used], counts[used]])


def reliability_figure(records: Sequence[Record]) -> Figure:
    figure = Figure(figsize=(5.2, 5.2), layout="constrained")
    panel = figure.subplots()
    panel.plot([0, 1], [0, 1], color="#999999", linestyle="--", label="perfect")
    for index, (method, (label, colour, marker)) in enumerate(STYLES.items()):
        if outcomes := [pair for r in records if r["method"] == method for pair in r["outcomes"]]:
            confidence, right, counts = reliability(outcomes)
            panel.plot(confidence, right, color=colour, marker=marker, label=label)
            for x, y, count in zip(confidence, right, counts, strict=True):
                place: dict[str, Any] = {
                    "xytext": (0, -15 if index else 8),
                    "textcoords": "offset points",
                }
                panel.annotate(f"{count:.0f}", (x, y), color=colour, ha="center", **place)
    panel.set(xlabel="confidence", ylabel="share of detections that are right", aspect="equal")
    panel.set(xlim=(-0.08, 1.08), ylim=(-0.08, 1.08), title="Test photos; numbers are detections")
    panel.grid(alpha=0.3)
    panel.legend(loc="lower right", frameon=False)
    return figure


def write_plots(results: Sequence[Path], out: Path) -> list[Path]:
    """Write each plot for which the results hold something."""
    records = latest([record for path in results for record in json.loads(path.read_text())])
    scored = [record for record in records if average_precision(record) is not None]
    out.mkdir(parents=True, exist_ok=True)
    written = []
    for name, draw, shown in (
        ("accuracy_against_time.png", time_figure, timed_runs(scored)),
        ("accuracy_against_labels.png", labels_figure, counted_runs(scored)),
        ("reliability.png", reliability_figure, list(filter(is_standard, scored))),
    ):
        if shown:
            draw(shown).savefig(out / name, dpi=130)
            written.append(out / name)
    return written


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("results", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "docs" / "images")
    arguments = parser.parse_args()
    print(*write_plots(arguments.results, arguments.out), sep="\n")


if __name__ == "__main__":
    main()
