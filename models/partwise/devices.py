"""Whether graphs run on the CPU or on a GPU."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from partwise.errors import OptionError

CPU = "CPUExecutionProvider"
# ONNX Runtime's providers, by preference, with their options. Radial functions take the difference
# of large sums, so products must keep all of float32. Photos differ in size, so nothing is tuned.
GPU_OPTIONS = {
    "CUDAExecutionProvider": {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"},
    "CoreMLExecutionProvider": {"ModelFormat": "MLProgram", "MLComputeUnits": "CPUAndGPU"},
}

_wanted = ContextVar("gpu_wanted", default=False)


@contextmanager
def on_gpu(wanted: bool = True) -> Iterator[None]:
    """Within this, detections use a GPU if ONNX Runtime has one, unless `PARTWISE_DEVICE` is cpu.

    It is for batches and video: a GPU is slow to start, which single photos would not repay.
    """
    device = os.environ.get("PARTWISE_DEVICE", "").strip().lower() or "auto"
    if device not in ("auto", "cpu"):
        raise OptionError(f"PARTWISE_DEVICE is {device!r}; give 'auto' or 'cpu'.")
    token = _wanted.set(wanted and device == "auto")
    try:
        yield
    finally:
        _wanted.reset(token)


def choose_provider(available: Sequence[str]) -> str:
    """The one of ONNX Runtime's `available` providers that a graph should run on just now."""
    return next((name for name in GPU_OPTIONS if _wanted.get() and name in available), CPU)
