"""YOLO26n-pose at 640 px, for its time alone: the weights are random and cost the same.

The setting is the runtime, then the path of the ONNX file, which is made if it is missing.
"""

import os
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
import simplejpeg
from benchmarks.peers.exchange import Answer, Task, serve, time_each

SIDE, STRIDE = 640, 32
_CANDIDATES = 10  # random weights accept nothing; trained ones accept about this many an object
_GREY = 114

Network = Callable[[np.ndarray], np.ndarray]  # (h, w, 3) pixels to (outputs, anchors)


def export(path: Path) -> None:
    """Write the network as it is published, with one class of 17 parts, for any input size."""
    os.environ.update(
        YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=str(path.parent)
    )
    from ultralytics.engine.exporter import Exporter
    from ultralytics.nn.tasks import PoseModel

    network = PoseModel("yolo26n-pose.yaml", nc=1, verbose=False)
    network.task, network.pt_path = "pose", str(path.with_suffix(".pt"))
    Exporter(overrides={"format": "onnx", "dynamic": True, "simplify": True, "batch": 1})(
        model=network
    )


def padded_size(height: int, width: int) -> tuple[int, int]:
    return height + -height % STRIDE, width + -width % STRIDE


def in_onnx_runtime(path: Path, threads: int, size: tuple[int, int] | None) -> Network:
    """Compiled for the one `size`, if there is one. Several sessions' threads would compete."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.set_denormal_as_zero", "1")  # random weights' fault
    for name, length in zip(("batch", "height", "width"), (1, *(size or ())), strict=False):
        options.add_free_dimension_override_by_name(name, length)
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])

    def network(pixels: np.ndarray) -> np.ndarray:
        height, width, _ = pixels.shape
        batch = np.full((1, 3, *padded_size(height, width)), _GREY / 255, np.float32)
        for plane, channel in zip(batch[0], cv2.split(pixels), strict=True):
            np.multiply(channel, np.float32(1 / 255), out=plane[:height, :width])
        return session.run(None, {"images": batch})[0][0]

    return network


def in_openvino(path: Path, threads: int) -> Network:
    """Compiled for each size, with the scaling inside, in bfloat16 where the CPU has it."""
    sys.modules["openvino_telemetry"] = None  # or importing OpenVINO reports to its maker
    import openvino

    core = openvino.Core()

    @cache
    def request(height: int, width: int) -> openvino.InferRequest:
        model = core.read_model(path)
        model.reshape([1, 3, height, width])
        steps = openvino.preprocess.PrePostProcessor(model)
        steps.input().tensor().set_element_type(openvino.Type.u8)
        steps.input().tensor().set_layout(openvino.Layout("NHWC"))
        steps.input().model().set_layout(openvino.Layout("NCHW"))
        steps.input().preprocess().convert_element_type(openvino.Type.f32).scale(255)
        settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads}
        return core.compile_model(steps.build(), "CPU", settings).create_infer_request()

    def network(pixels: np.ndarray) -> np.ndarray:
        height, width, _ = pixels.shape
        margins = 0, -height % STRIDE, 0, -width % STRIDE
        batch = cv2.copyMakeBorder(pixels, *margins, cv2.BORDER_CONSTANT, value=[_GREY] * 3)[None]
        return request(*batch.shape[1:3]).infer(batch, share_inputs=True, share_outputs=True)[0][0]

    return network


def shrink(jpeg: bytes) -> tuple[np.ndarray, float]:
    """(h, w, 3) with a longer side of 640, and its zoom."""
    height, width, *_ = simplejpeg.decode_jpeg_header(jpeg)
    zoom = SIDE / max(height, width)
    height, width = round(height * zoom), round(width * zoom)
    pixels = simplejpeg.decode_jpeg(jpeg, min_height=height, min_width=width)
    if pixels.shape[:2] != (height, width):
        pixels = cv2.resize(pixels, (width, height))
    return pixels, zoom


def detect(network: Network, jpeg: bytes) -> tuple[np.ndarray, np.ndarray]:
    """(N, 4) boxes and (N, 17, 2) parts."""
    pixels, zoom = shrink(jpeg)
    anchors = network(pixels)
    rows = anchors[:, np.argpartition(-anchors[4], _CANDIDATES)[:_CANDIDATES]].T
    boxes = np.hstack([rows[:, :2] - rows[:, 2:4] / 2, rows[:, 2:4]])
    kept = np.array(cv2.dnn.NMSBoxes(boxes.tolist(), rows[:, 4].tolist(), 0, 0.7), int)
    return boxes[kept] / zoom, rows[kept, 5:].reshape(-1, 17, 3)[..., :2] / zoom


def run(task: Task) -> Answer:
    runtime, path = task.setting[0], Path(task.setting[1])
    if not path.exists():
        export(path)
    answer = {}
    if runtime == "OpenVINO":
        network = in_openvino(path, task.threads)
    else:
        frame = np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8)
        _, answer["yardstick_ms"] = time_each(in_onnx_runtime(path, task.threads, None), [frame])
        sizes = {padded_size(*shrink(jpeg)[0].shape[:2]) for jpeg in task.test}
        network = in_onnx_runtime(path, task.threads, sizes.pop() if len(sizes) == 1 else None)
    for jpeg in task.test:  # compiles for each size
        detect(network, jpeg)
    _, answer["detect_ms"] = time_each(partial(detect, network), task.test)
    return answer


if __name__ == "__main__":
    serve(run)
