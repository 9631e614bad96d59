"""How many threads to compute on."""

import math
import os
from pathlib import Path

from partwise.errors import OptionError


def core_count(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The cores that this process may use: `PARTWISE_THREADS`, or what affinity and quota allow.

    A container sees every core of its host, and threads beyond its CPU quota only get it throttled.
    """
    if chosen := os.environ.get("PARTWISE_THREADS", "").strip():
        if not chosen.isdecimal() or int(chosen) < 1:
            raise OptionError(f"PARTWISE_THREADS is {chosen!r}; give a whole number of 1 or more.")
        return int(chosen)
    visible = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, math.floor(min(visible or 1, _quota_cores(cgroup))))


def photos_at_once() -> int:
    """How many photos to work on side by side. More would mostly wait for Python's lock."""
    return min(core_count(), 4)


def _quota_cores(cgroup: Path) -> float:
    """The CPU quota of cgroup version 2 or 1, in cores; infinite if there is none."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        try:
            quota, period = " ".join((cgroup / name).read_text() for name in names).split()
        except OSError:
            continue
        return int(quota) / int(period) if quota.isdecimal() else math.inf
    return math.inf


def limit_thread_pools() -> None:
    """Size the pools of BLAS, OpenMP, Numba and OpenCV. Call it before importing any of them."""
    for library in ("OPENBLAS", "MKL", "OMP", "NUMBA"):
        os.environ.setdefault(f"{library}_NUM_THREADS", str(core_count()))
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", str(core_count()))
