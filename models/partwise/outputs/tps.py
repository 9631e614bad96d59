"""TPS, the landmark file of tpsDig, MorphoJ and geomorph. Its y counts up from the bottom edge."""

from collections.abc import Iterable, Iterator
from itertools import count

from partwise.results import Detections


def to_tps(results: Iterable[tuple[str, Detections]]) -> Iterator[str]:
    """Yield a TPS file from (photo name, detections) pairs: a specimen an object with parts."""
    ids = count()
    for name, detections in results:
        for found in detections.objects:
            if found.parts:
                landmarks = [f"{p.x:.2f} {detections.height - p.y:.2f}" for p in found.parts]
                image = " ".join(name.splitlines())  # a line break would start a new field
                lines = [f"LM={len(landmarks)}", *landmarks, f"IMAGE={image}", f"ID={next(ids)}"]
                yield "\n".join(lines) + "\n"
