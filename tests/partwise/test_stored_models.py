"""Models that earlier releases wrote give the answers that they gave then. See stored/make.py."""

import json
import lzma
from dataclasses import asdict
from pathlib import Path

import pytest
import safetensors.numpy

import partwise
from partwise.bases.transformer import load_transformer
from partwise.bundle.trees import to_tree
from partwise.errors import BackboneError
from partwise.recognisers.framework.sizes import Sizes

STORED = Path(__file__).with_name("stored")
PIXELS, CONFIDENCE = 0.25, 0.01  # what another processor's rounding may change
# In a photo of another size than its training photos, format 1's release searched one range of
# sizes, and a second only if it found nothing. Both are searched now. These are the ranges at which
# it stopped, where that changes the answer.
STOPPED_AT = {
    "format-1/accurate": {"wide.jpg": 0},
    "format-1/boxes": {"close.jpg": 1},
    "format-1/default": {"close.jpg": 0},
    "format-1/hough_forest": {"wide.jpg": 0, "close.jpg": 0},
    "format-1/sliding_window": {"wide.jpg": 0},
    "format-1/sliding_window_turns": {"close.jpg": 1},
}


def with_transformer(content):
    """The `accurate` bundle, with the pretrained arrays that its stored file leaves out."""

    def fill(paths, values):
        if isinstance(paths, dict | list):
            for key in paths if isinstance(paths, dict) else range(len(paths)):
                if key != "$type":
                    fill(paths[key], values[key])
        else:
            arrays[paths] = values.copy(order="C")

    arrays = safetensors.numpy.load(content)
    metadata = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])["__metadata__"]
    try:
        transformer = to_tree(load_transformer(192))
    except BackboneError:
        pytest.skip("needs the transformer's weights")
    fill(json.loads(metadata["partwise"])["model"]["recogniser"]["further_basis"], transformer)
    return safetensors.numpy.save(arrays, metadata)


def assert_same_object(found, stored, pixels=PIXELS, confidence=CONFIDENCE):
    assert found["class_name"] == stored["class_name"]
    assert found["confidence"] == pytest.approx(stored["confidence"], abs=confidence)
    assert found["box"] == pytest.approx(stored["box"], abs=pixels)
    assert found["pose"] == pytest.approx(stored["pose"], abs=pixels)
    assert found["pose"]["scale"] == pytest.approx(stored["pose"]["scale"], rel=0.02 * pixels)
    for part, stored_part in zip(found["parts"], stored["parts"], strict=True):
        assert {key: part[key] for key in stored_part} == pytest.approx(stored_part, abs=pixels)
        assert part["confidence"] == pytest.approx(stored_part["confidence"], abs=confidence)
    assert (found["pose_3d"] is None) == (stored["pose_3d"] is None)
    if stored["pose_3d"]:
        shift = pytest.approx(stored["pose_3d"]["translation_mm"], abs=2)
        assert found["pose_3d"]["translation_mm"] == shift


def open_stored(name):
    """The model, and its stored objects by photo."""
    content = lzma.decompress((STORED / f"{name}.safetensors.xz").read_bytes())
    model = partwise.load_model(with_transformer(content) if "accurate" in name else content)
    return model, json.loads((STORED / f"{name}.json").read_text())


@pytest.mark.parametrize(
    "name", [f"{path.parent.name}/{path.stem}" for path in sorted(STORED.glob("*/*.json"))]
)
def test_a_stored_model_gives_its_stored_answers(name, monkeypatch):
    (model, stored), ranges = open_stored(name), Sizes.ranges
    assert any(stored.values())
    for photo, objects in stored.items():
        with monkeypatch.context() as patch:
            if (only := STOPPED_AT.get(name, {}).get(photo)) is not None:
                patch.setattr(Sizes, "ranges", lambda *given, only=only: [ranges(*given)[only]])
            found = model.detect(STORED / photo).objects
        assert len(found) == len(objects), photo
        for each, stored_object in zip(found, objects, strict=True):
            assert_same_object(asdict(each), stored_object)
    assert len(model.report.coverage) == len(model.classes) * (not model.is_categoriser)
    saved_again = model.to_bytes()
    assert partwise.load_model(saved_again).to_bytes() == saved_again


@pytest.mark.parametrize(
    ("name", "photo", "pixels"),
    [("accurate", "wide.jpg", 1), ("boxes", "close.jpg", 1), ("default", "close.jpg", 2.5)],
)
def test_searching_both_ranges_hardly_moves_a_stored_answer(name, photo, pixels):
    model, stored = open_stored(f"format-1/{name}")
    for each, stored_object in zip(
        model.detect(STORED / photo).objects, stored[photo], strict=True
    ):
        assert_same_object(asdict(each), stored_object, pixels=pixels, confidence=0.03)
