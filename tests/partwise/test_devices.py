import numpy as np
import onnxruntime
import pytest

import partwise
from partwise import graph
from partwise.devices import CPU, GPU_OPTIONS, choose_provider
from partwise.errors import OptionError
from partwise.video import in_order

CUDA, CORE_ML = GPU_OPTIONS


@pytest.mark.parametrize(
    ("available", "device", "chosen"),
    [
        (["TensorrtExecutionProvider", CUDA, CPU], "", CUDA),
        ([CORE_ML, CPU], "auto", CORE_ML),
        (["AzureExecutionProvider", CPU], "", CPU),
        ([CUDA, CPU], "cpu", CPU),
    ],
)
def test_a_gpu_is_chosen_for_batches_alone(monkeypatch, available, device, chosen):
    monkeypatch.setenv("PARTWISE_DEVICE", device)
    with partwise.on_gpu():
        assert list(in_order(choose_provider, [available])) == [chosen]
    assert choose_provider(available) == CPU


def test_an_unknown_device_is_refused(monkeypatch):
    monkeypatch.setenv("PARTWISE_DEVICE", "tpu")
    with pytest.raises(OptionError, match="PARTWISE_DEVICE"), partwise.on_gpu():
        pass


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_provider_that_does_not_start_is_dropped(monkeypatch):
    if CUDA in onnxruntime.get_available_providers():
        pytest.skip("needs a runtime without CUDA")
    monkeypatch.delenv("PARTWISE_DEVICE", raising=False)
    listed, nodes = [CUDA, CPU], graph.Graph()
    monkeypatch.setattr(graph, "_providers", lambda: listed)
    double = nodes.compile(nodes.node("Mul", nodes.input([2]), 2.0))
    with partwise.on_gpu(), pytest.warns(UserWarning, match="Detecting on the CPU"):
        assert double(np.float32([1, 2]))[0].tolist() == [2, 4]
    assert listed == [CPU]
