"""YOLO11n-pose in ONNX Runtime, for its time alone: the weights are random and cost the same."""

import os
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import simplejpeg
from benchmarks.peers.exchange import Answer, Task, serve, time_each

SIDE, STRIDE = 640, 32
_CANDIDATES = 10  # random weights accept nothing; trained ones accept about this many an object


def export(path: Path) -> None:
    """Write the network as it is published, with one class of 17 parts, for any input size."""
    os.environ.update(
        YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=str(path.parent)
    )
    from ultralytics.engine.exporter import Exporter
    from ultralytics.nn.tasks import PoseModel

    network = PoseModel("yolo11n-pose.yaml", nc=1, verbose=False)
    network.task, network.pt_path = "pose", str(path.with_suffix(".pt"))
    Exporter(overrides={"format": "onnx", "dynamic": True, "simplify": True, "batch": 1})(
        model=network
    )


def open_session(path: Path, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])


def letterbox(jpeg: bytes) -> tuple[np.ndarray, float]:
    """(1, 3, h, w) with a longer side of 640 and the least padding that will do, and its zoom."""
    height, width, *_ = simplejpeg.decode_jpeg_header(jpeg)
    zoom = SIDE / max(height, width)
    height, width = round(height * zoom), round(width * zoom)
    pixels = simplejpeg.decode_jpeg(jpeg, min_height=height, min_width=width)
    if pixels.shape[:2] != (height, width):
        pixels = cv2.resize(pixels, (width, height))
    shape = (1, 3, height + -height % STRIDE, width + -width % STRIDE)
    batch = np.full(shape, 114 / 255, np.float32)
    for plane, channel in zip(batch[0], cv2.split(pixels), strict=True):
        np.multiply(channel, np.float32(1 / 255), out=plane[:height, :width])
    return batch, zoom


def detect(session: onnxruntime.InferenceSession, jpeg: bytes) -> tuple[np.ndarray, np.ndarray]:
    """(N, 4) boxes and (N, 17, 2) parts."""
    batch, zoom = letterbox(jpeg)
    anchors = session.run(None, {"images": batch})[0][0]
    rows = anchors[:, np.argpartition(-anchors[4], _CANDIDATES)[:_CANDIDATES]].T
    boxes = np.hstack([rows[:, :2] - rows[:, 2:4] / 2, rows[:, 2:4]])
    kept = np.array(cv2.dnn.NMSBoxes(boxes.tolist(), rows[:, 4].tolist(), 0, 0.7), int)
    return boxes[kept] / zoom, rows[kept, 5:].reshape(-1, 17, 3)[..., :2] / zoom


def run(task: Task) -> Answer:
    """The setting is the path of the ONNX file, which is made if it is missing."""
    path = Path(task.setting)
    if not path.exists():
        export(path)
    session = open_session(path, task.threads)
    frame = {"images": np.random.default_rng(0).random((1, 3, 480, 640), np.float32)}
    _, yardstick_ms = time_each(partial(session.run, None), [frame] * 30)
    _, detect_ms = time_each(partial(detect, session), task.test)
    return {"yardstick_ms": yardstick_ms, "detect_ms": detect_ms}


if __name__ == "__main__":
    serve(run)
