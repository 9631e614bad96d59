"""partwise beside other methods: the same photos, threads and metrics.

    python -m benchmarks.peers FOLDER [--sets NAME ...] [--peers NAME ...] [--json OUT]

A peer's environment is installed under .peers/ on first use. PARTWISE_THREADS sets the threads of
all. With --json, the tables show that file's earlier results too, so pieces can be run one by one.
With --bundles, partwise is not trained: it is only timed, from SET.bundle in that folder.
With --photos, every method trains on so many evenly spaced photos of train_large.json, or of
train.json where a set has no other.
"""

import argparse
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

from benchmarks import accuracy
from benchmarks.measuring import Record, in_child, print_table, remember
from benchmarks.peers.launch import HOME, PEERS, as_detections, ask

from partwise.options import Preset
from partwise.threads import core_count

RUNTIMES = "OpenVINO", "ONNX Runtime"  # of YOLO
LARGE_FILE = "train_large.json"
NETWORKS = "network", "sleap", "deeplabcut"  # the peers that train for the seconds given
COLUMNS = {"set": "set", "method": "method", "setting": "setting"} | {
    key: accuracy.COLUMNS[key]
    for key in ("keypoint_ap", "box_ap50", "best_f1", "train_s", "detect_ms")
}


def train_file(folder: Path, photos: int | None) -> str:
    return LARGE_FILE if photos and (folder / LARGE_FILE).exists() else accuracy.TRAIN_FILE


def photo_counts(folder: Path, wanted: list[int] | None) -> list[int | None]:
    """Those asked for, but no more than the set has. None stands for the whole of train.json."""
    if not wanted:
        return [None]
    most = len(accuracy.load_set(folder, train_file(folder, max(wanted)))[0].photos)
    return [*sorted({min(count, most) for count in wanted})]


def measure_peer(
    peer: str,
    setting: Any,
    folder: Path,
    title: str = "",
    photos: int | None = None,
    limit_s: float | None = None,
) -> Record:
    """`title` names the setting. A record has no figures if the peer ran past the limit."""
    file = train_file(folder, photos)
    training, test = accuracy.load_set(folder, file, photos)
    figures = ask(peer, setting, training, test, limit_s) or {}
    if "objects" in figures:
        pairs = list(zip(test.photos, as_detections(figures, training, test), strict=True))
        figures |= accuracy.ranking_figures(pairs, training.classes)
        del figures["objects"], figures["outcomes"]  # a peer's scores are no probabilities
    subset = accuracy.subset_name(training, file, photos)
    title = ", ".join(filter(None, [title, subset]))
    return accuracy.heading(folder, peer, title, training) | {"subset": subset} | figures


def measure_set(folder: Path, arguments: argparse.Namespace) -> Iterator[Record]:
    if arguments.bundles:
        yield in_child(accuracy.time_bundle, folder, arguments.bundles / f"{folder.name}.bundle")
    for photos in photo_counts(folder, arguments.photos):
        file = train_file(folder, photos)
        for preset in [] if arguments.bundles else arguments.presets:
            yield in_child(accuracy.measure, folder, {"preset": preset}, file, photos)
        for runtime in RUNTIMES if "yolo" in arguments.peers and not photos else ():
            yield measure_peer("yolo", (runtime, str(HOME / "yolo26n-pose.onnx")), folder, runtime)
        yield from measure_learners(folder, photos, arguments)


def measure_learners(
    folder: Path, photos: int | None, arguments: argparse.Namespace
) -> Iterator[Record]:
    """The peers that train. Of these, only the network can learn a class that has no parts."""
    has_parts = all(kind.parts for kind in accuracy.load_set(folder)[0].classes)
    peers = [peer for peer in arguments.peers if has_parts or peer == "network"]
    if "dlib" in peers:
        tries = {
            c: measure_peer("dlib", c, folder, photos=photos, limit_s=arguments.limit)
            for c in arguments.dlib_c
        }
        c = max(tries, key=lambda c: tries[c].get("keypoint_ap", -1))
        note = f"C = {c:g}" if "train_s" in tries[c] else f"stopped after {arguments.limit:g} s"
        yield tries[c] | {"note": note}
    for peer in (peer for peer in peers if peer in NETWORKS):
        for seconds in arguments.seconds:
            record = measure_peer(peer, seconds, folder, f"{seconds:g} s a class", photos)
            yield record | {"note": f"{record['steps']} steps"}


def speed_rows(records: list[Record]) -> list[Record]:
    """By set, how many times as fast partwise is as the quicker YOLO; then the geometric means."""
    rows: dict[str, Record] = {}
    for record in sorted(records, key=lambda each: (each["set"], -each.get("detect_ms", 0))):
        if record["method"] == "yolo":  # the quicker comes last, and its time stands
            rows.setdefault(record["set"], {}).update(record)
            rows[record["set"]][f"{record['setting']}_ms"] = record["detect_ms"]
    means: Record = {"set": "geometric mean"}
    for preset in get_args(Preset):
        for record in filter(accuracy.is_standard, records):
            if record["method"] == f"partwise {preset}" and (row := rows.get(record["set"])):
                row[preset] = row["detect_ms"] / record["detect_ms"]
        if rows and all(preset in row for row in rows.values()):
            means[preset] = statistics.geometric_mean(row[preset] for row in rows.values())
    return [*rows.values(), means]


def main() -> None:
    parser = accuracy.sets_parser(__doc__)
    presets = get_args(Preset)
    parser.add_argument("--presets", nargs="*", choices=presets, default=presets)
    parser.add_argument("--bundles", type=Path, help="a folder of trained models, to time")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument(
        "--seconds", nargs="+", type=float, default=[300], help="a network's training, a class"
    )
    parser.add_argument("--photos", nargs="+", type=int, help="how many to train on, in turn")
    parser.add_argument(
        "--dlib-c", nargs="+", type=float, default=[1, 5, 20], help="the best on the test is kept"
    )
    parser.add_argument("--limit", type=float, default=300, help="seconds for one run of dlib")
    arguments = parser.parse_args()
    if min([*arguments.seconds, *(arguments.photos or [])]) <= 0:
        parser.error("--seconds and --photos take numbers above 0")

    records: list[Record] = []
    for folder in accuracy.chosen_sets(parser, arguments):
        for record in measure_set(folder, arguments):
            records = remember(records, record, arguments.json)
    records = [record for record in records if record["threads"] == core_count()]
    records.sort(key=lambda record: record["set"])
    print_table(COLUMNS | {"note": "note"}, records)
    if any(record["method"] == "yolo" for record in records):
        times = {"set": "set", "yardstick_ms": "yardstick, ms"}
        times |= {f"{runtime}_ms": f"YOLO in {runtime}, ms" for runtime in RUNTIMES}
        ratios = {preset: f"`{preset}`, times as fast" for preset in presets}
        print_table(times | ratios, speed_rows(records))


if __name__ == "__main__":
    main()
