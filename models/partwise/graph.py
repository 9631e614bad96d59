"""Builds ONNX graphs from arrays, so that bundles hold no graph and nothing needs torch."""

import threading
import warnings
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from partwise.arrays import Floats, Ints
from partwise.cores import thread_share
from partwise.devices import CPU, GPU_OPTIONS, choose_provider
from partwise.threads import core_count

_RUNTIME_DOMAIN = "com.microsoft"
_OPSETS = helper.make_opsetid("", 18), helper.make_opsetid(_RUNTIME_DOMAIN, 1)
_IR_VERSION = 9


class Graph:
    """Collects nodes. Values go by name; an array given as an input becomes a constant."""

    def __init__(self) -> None:
        self._inputs: list[Any] = []
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def input(self, shape: Sequence[int | None], *, pixels: bool = False) -> str:
        """The next input, float32 or (`pixels`) uint8. None is a size that varies."""
        name = f"input{len(self._inputs)}"
        dtype = TensorProto.UINT8 if pixels else TensorProto.FLOAT
        self._inputs.append(helper.make_tensor_value_info(name, dtype, shape))
        return name

    def node(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"value{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def fused(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """One of ONNX Runtime's own operators."""
        return self.node(operator, *inputs, domain=_RUNTIME_DOMAIN, **attributes)

    def int8_matmul(self, x: str, codes: Ints, scales: Floats) -> str:
        """x @ (codes × scales) in 8-bit arithmetic, for (I, O) int8 `codes` and (O,) `scales`."""
        if not _signed_products_saturate():
            return self.fused("DynamicQuantizeMatMul", x, codes, scales)
        unsigned = (codes.astype(np.int16) + 128).astype(np.uint8)
        zero_points = np.full(len(scales), 128, np.uint8)
        return self.fused("DynamicQuantizeMatMul", x, unsigned, scales, zero_points)

    def conv(self, x: str, weights: Floats, bias: Floats | None = None, **attributes: Any) -> str:
        """A convolution padded so that output cell i is centred on input cell i × stride."""
        extra = [] if bias is None else [bias]
        return self.node(
            "Conv", x, weights, *extra, pads=[weights.shape[-1] // 2] * 4, **attributes
        )

    def enlarge(self, x: str, factor: float) -> str:
        """(N, C, h, w) maps, bilinear, so that input cell i becomes output cell i × factor."""
        zoom = [1.0, 1.0, factor, factor]
        return self.node(
            "Resize", x, "", zoom, mode="linear", coordinate_transformation_mode="asymmetric"
        )

    def compile(self, *outputs: str) -> "Session":
        results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
        graph = helper.make_graph(self._nodes, "partwise", self._inputs, results, self._constants)
        model = helper.make_model(graph, opset_imports=_OPSETS, ir_version=_IR_VERSION)
        return Session(model.SerializeToString())

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        name = f"constant{len(self._constants)}"
        if array.dtype not in (np.int8, np.uint8):
            array = array.astype(np.int64 if array.dtype.kind == "i" else np.float32)
        self._constants.append(numpy_helper.from_array(array, name))
        return name


@cache
def _signed_products_saturate() -> bool:
    """Whether this CPU clips sums of uint8 × int8 products to 16 bits, as x86 does without VNNI.

    Unsigned weights are exact on every CPU, but with VNNI they make the transformer 60% slower.
    """
    graph, codes = Graph(), np.full((64, 16), 127, np.int8)
    product = graph.fused("DynamicQuantizeMatMul", graph.input([4, 64]), codes, np.ones(16))
    [sums] = graph.compile(product)(np.ones((4, 64), np.float32))
    return not np.allclose(sums, codes.sum(axis=0), rtol=0.01)


@cache
def _share_working_memory() -> None:
    """One pool for all our graphs. Each would otherwise keep its own, at its largest ever size."""
    memory = onnxruntime.OrtMemoryInfo(
        "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    )
    onnxruntime.create_and_register_allocator(memory, None)


@cache
def _providers() -> list[str]:
    """Those that the installed runtime has, less any that has failed to start."""
    return list(onnxruntime.get_available_providers())


class Session:
    """A graph: call it with its inputs in order. Safe to share between threads.

    The runtime fixes a graph's device and threads when it compiles it. So that is done on demand:
    for a GPU, and for all of the cores, half of them, or one.
    """

    def __init__(self, model: bytes) -> None:
        self._model, self._cores, self._lock = model, core_count(), threading.Lock()
        self._compiled: dict[tuple[str, int], tuple[Any, list[str]]] = {}

    def __call__(self, *inputs: Any) -> list[Floats]:
        provider = choose_provider(_providers())
        share = thread_share() if provider == CPU else 1
        threads = next(count for count in (self._cores, self._cores // 2 or 1, 1) if count <= share)
        if (key := (provider, threads)) not in self._compiled:
            with self._lock:
                if key not in self._compiled:
                    session = _compile(self._model, *key)
                    self._compiled[key] = session, [value.name for value in session.get_inputs()]
        session, names = self._compiled[key]
        return session.run(None, dict(zip(names, inputs, strict=True)))


def _compile(model: bytes, provider: str, threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Workers spin between the nodes of a run but not after it, or the threads of one graph
    # would take the cores from the next graph, from BLAS and from other requests.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    _share_working_memory()
    options.add_session_config_entry("session.use_env_allocators", "1")
    options.enable_mem_pattern = False  # it would keep a plan for every image size
    options.log_severity_level = 3
    if provider != CPU:
        try:
            chosen = [(provider, GPU_OPTIONS[provider]), CPU]
            session = onnxruntime.InferenceSession(model, options, chosen, enable_fallback=False)
            if provider in session.get_providers():
                return session
            reason = "it didn't start"
        except Exception as error:  # the runtime's errors share no narrower base
            reason = str(error)
        _providers()[:] = [name for name in _providers() if name != provider]
        warnings.warn(f"Detecting on the CPU, as {provider} failed: {reason}", stacklevel=1)
    return onnxruntime.InferenceSession(model, options, [CPU])
