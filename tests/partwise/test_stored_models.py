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

STORED = Path(__file__).with_name("stored")
PIXELS, CONFIDENCE = 0.25, 0.01  # what another processor's rounding may change
# In a photo of another size than its training photos, format 1's release searched one range of
# sizes, and a second only if it found nothing. Both are searched now, so ask for where it stopped.
SEARCHED = {
    "format-1/hough_forest": {"wide.jpg": (158.8349, 262.3195), "close.jpg": (63.534, 104.9278)},
    "format-1/sliding_window": {"wide.jpg": (158.8349, 262.3195)},
    "format-1/sliding_window_turns": {"close.jpg": (151.5152, 185.7258)},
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


def assert_same_object(found, stored):
    assert found["class_name"] == stored["class_name"]
    assert found["confidence"] == pytest.approx(stored["confidence"], abs=CONFIDENCE)
    assert found["box"] == pytest.approx(stored["box"], abs=PIXELS)
    assert found["pose"] == pytest.approx(stored["pose"], abs=PIXELS)
    assert found["pose"]["scale"] == pytest.approx(stored["pose"]["scale"], rel=0.005)
    for part, stored_part in zip(found["parts"], stored["parts"], strict=True):
        assert {key: part[key] for key in stored_part} == pytest.approx(stored_part, abs=PIXELS)
        assert part["confidence"] == pytest.approx(stored_part["confidence"], abs=CONFIDENCE)
    assert (found["pose_3d"] is None) == (stored["pose_3d"] is None)
    if stored["pose_3d"]:
        shift = pytest.approx(stored["pose_3d"]["translation_mm"], abs=2)
        assert found["pose_3d"]["translation_mm"] == shift


@pytest.mark.parametrize(
    "answers", sorted(STORED.glob("*/*.json")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_a_stored_model_gives_its_stored_answers(answers):
    content = lzma.decompress(answers.with_suffix(".safetensors.xz").read_bytes())
    model = partwise.load_model(
        with_transformer(content) if answers.stem == "accurate" else content
    )
    stored = json.loads(answers.read_text())
    assert any(stored.values())
    sizes = SEARCHED.get(f"{answers.parent.name}/{answers.stem}", {})
    for photo, objects in stored.items():
        found = model.detect(STORED / photo, object_size=sizes.get(photo)).objects
        assert len(found) == len(objects), photo
        for each, stored_object in zip(found, objects, strict=True):
            assert_same_object(asdict(each), stored_object)
    saved_again = model.to_bytes()
    assert partwise.load_model(saved_again).to_bytes() == saved_again
