"""Times `partwise detect` on a video against the library on the same frames, and reads its memory.

    python benchmarks/video.py [--frames 10000] [--model BUNDLE]

The video is of the demo's objects circling on a desk, at 640×480. The library is given decoded
frames, one after another. The command's time includes its start, decoding and writing the table.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np

import partwise
from partwise.data.demo import Plant, demo_dataset, demo_scene
from partwise.data.images import decode_image
from partwise.video import Video, VideoWriter

LAP = 100  # frames in one circle


def write_video(path: Path, frames: int) -> None:
    lap = []
    for turn in np.exp(2j * np.pi * np.arange(LAP) / LAP):
        plants = [
            Plant(name, 320 + side * 170 * turn.real, 240 + side * 120 * turn.imag, angle_deg)
            for name, side in (("valve", 1), ("pliers", -1))
            for angle_deg in [np.angle(turn, deg=True)]
        ]
        lap.append(decode_image(demo_scene(1, objects=plants).read()))
    with VideoWriter(path, 30) as writer:
        for frame in islice(cycle(lap), frames):
            writer.write(frame)


def library_rate(bundle: Path, video: Path) -> float:
    model, frames = partwise.load_model(bundle), list(islice(Video(video), LAP))
    model.detect(frames[0])
    started = time.perf_counter()
    for frame in frames * 3:
        model.detect(frame)
    return 3 * len(frames) / (time.perf_counter() - started)


def run_command(*arguments: str | Path) -> tuple[float, list[float]]:
    """The seconds that it took, and its resident megabytes five times a second (Linux only)."""
    command = [Path(sys.executable).with_name("partwise"), "detect", *arguments]
    started, megabytes = time.perf_counter(), []
    with subprocess.Popen(command) as job:
        while job.poll() is None:
            megabytes.append(
                int(Path(f"/proc/{job.pid}/statm").read_text().split()[1]) * 4096 / 1e6
            )
            time.sleep(0.2)
    if job.returncode:
        sys.exit("The command failed.")
    return time.perf_counter() - started, megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=10_000)
    parser.add_argument("--model", type=Path, help="by default, one is trained on the demo")
    parser.add_argument("--draw", action="store_true", help="also write a drawn video")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        video, bundle = folder / "video.mp4", options.model or folder / "model.safetensors"
        if not options.model:
            partwise.train(demo_dataset()).save(bundle)
        write_video(video, options.frames)
        library = library_rate(bundle, video)
        drawing = ("--draw", folder / "drawn.mp4") if options.draw else ()
        seconds, megabytes = run_command(bundle, video, "-o", folder / "table.csv", *drawing)
    rate = options.frames / seconds
    memory = ", ".join(f"{fifth.max():.0f}" for fifth in np.array_split(np.array(megabytes), 5))
    print(
        "| frames | library, frames/s | command, frames/s | share | MB in each fifth of the run |"
    )
    print("|---|---|---|---|---|")
    print(f"| {options.frames:,} | {library:.0f} | {rate:.0f} | {rate / library:.0%} | {memory} |")


if __name__ == "__main__":
    main()
