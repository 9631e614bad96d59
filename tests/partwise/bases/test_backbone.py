import os
import subprocess
import sys

import numpy as np
import pytest

from partwise.bases.backbone import load_backbone
from partwise.bases.backbone_weights import MOBILENET
from partwise.data.demo import demo_scene
from partwise.data.images import decode_image
from partwise.errors import BackboneError

WAYS_OUT = "PARTWISE_BACKBONE_PATH.*basis 'auto'"


@pytest.fixture(scope="module")
def pixels():
    return decode_image(demo_scene(0).read())[None]


def test_fixed_gates_keep_the_features_of_the_image_that_set_them(pixels):
    backbone = load_backbone()
    for fixed, gated in zip(
        backbone.for_scenes(pixels).maps(pixels), backbone.maps(pixels)[:3], strict=True
    ):
        np.testing.assert_allclose(fixed, gated, atol=1e-2)


def test_with_fixed_gates_a_crop_has_the_features_of_its_scene(pixels):
    backbone = load_backbone().for_scenes(pixels)
    whole, part = backbone.maps(pixels)[1], backbone.maps(pixels[:, 64:384, 128:448])[1]
    np.testing.assert_allclose(part[..., 12:28, 12:28], whole[..., 20:36, 28:44], atol=1e-3)


def test_weights_from_a_file_or_its_folder(monkeypatch, tmp_path):
    file = tmp_path / "any name.safetensors"
    file.write_bytes(MOBILENET.path().read_bytes())
    for given in (file, tmp_path):
        monkeypatch.setenv("PARTWISE_BACKBONE_PATH", str(given))
        assert MOBILENET.path() == file
    file.write_bytes(file.read_bytes()[:-1] + b"?")
    with pytest.raises(BackboneError, match=f"wrong checksum.*{WAYS_OUT}"):
        load_backbone()
    file.unlink()
    with pytest.raises(BackboneError, match=f"is not at .*{WAYS_OUT}"):
        load_backbone()


def test_no_network_names_the_ways_out(tmp_path):
    settings = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path), "PARTWISE_BACKBONE_PATH": ""}
    script = "from partwise.bases.backbone import load_backbone; load_backbone()"
    run = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | settings, capture_output=True, text=True
    )
    assert "could not be downloaded" in run.stderr
    assert "basis 'auto'" in run.stderr
