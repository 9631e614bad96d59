import os
import platform
import shutil
import subprocess
import sys

import pytest

# The largest products that 8 bits allow, with both signs. Their exact sums are ±64 × 127.
EXTREME_PRODUCTS = """
import numpy as np
from partwise.graph import Graph

graph, codes = Graph(), np.tile(np.int8([127, -127]), (64, 8))
product = graph.int8_matmul(graph.input([32, 64]), codes, np.ones(16))
[sums] = graph.compile(product)(np.ones((32, 64), np.float32))
np.testing.assert_allclose(sums, np.tile([8128, -8128], (32, 8)), rtol=1e-4)
"""


def test_8_bit_products_are_exact():
    subprocess.run([sys.executable, "-c", EXTREME_PRODUCTS], check=True)


def test_8_bit_products_are_exact_without_vnni():
    if platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"):
        pytest.skip("needs x86-64 and qemu-x86_64, which .ci/emulator installs")
    haswell = ["qemu-x86_64", "-cpu", "Haswell"]
    subprocess.run([*haswell, sys.executable, "-c", EXTREME_PRODUCTS], check=True)


def test_the_runtime_keeps_no_device_id_and_no_events_to_send(tmp_path):
    plain = {key: os.environ[key] for key in ("PATH", "PYTHONPATH") if key in os.environ}
    subprocess.run(
        [sys.executable, "-c", EXTREME_PRODUCTS], env=plain | {"HOME": str(tmp_path)}, check=True
    )
    assert not list(tmp_path.iterdir())
