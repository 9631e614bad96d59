import json
import subprocess
import sys

import numpy as np
import pytest
import safetensors
import safetensors.numpy

import partwise
from partwise.bundle import FORMAT_VERSION
from partwise.data.demo import demo_scene
from partwise.errors import BundleError


@pytest.fixture(scope="module")
def saved(demo_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("bundle") / "demo.safetensors"
    demo_model.save(path)
    return path


@pytest.fixture
def opened(saved):
    """The bundle's manifest and arrays, and a function that loads them as they then are."""
    with safetensors.safe_open(saved, "numpy") as file:
        manifest = json.loads(file.metadata()["partwise"])
    arrays = safetensors.numpy.load_file(saved)

    def load():
        return partwise.load_model(
            safetensors.numpy.save(arrays, {"partwise": json.dumps(manifest)})
        )

    return manifest, arrays, load


def leaves(tree):
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        if isinstance(value, dict | list):
            yield from leaves(value)
        else:
            yield tree, key


def test_a_saved_model_is_the_same_model(demo_model, saved):
    model, photo = partwise.load_model(saved), demo_scene(0).read()
    assert model.detect(photo) == demo_model.detect(photo)
    assert (model.report, model.options) == (demo_model.report, demo_model.options)
    assert model.to_bytes() == saved.read_bytes()
    assert list(saved.parent.iterdir()) == [saved]


def test_saving_makes_its_folder(demo_model, tmp_path):
    demo_model.save(path := tmp_path / "new" / "model")
    assert repr(partwise.load_model(path)) == "<Model of kind 'parts': ['valve', 'pliers']>"


def test_detection_needs_no_network_and_no_training_library(saved):
    heavy = "scipy sklearn numba matplotlib huggingface_hub fastapi pydantic sqlalchemy"
    script = (
        "import sys, partwise; partwise.load_model(sys.argv[1]);"
        "print(*set(sys.argv[2].split()) & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, saved, heavy]).strip() == b""


@pytest.mark.parametrize(
    "content", [b"", b"not a bundle", safetensors.numpy.save({"a": np.ones(2)})]
)
def test_other_files_are_refused(content):
    with pytest.raises(BundleError, match="not a whole partwise bundle"):
        partwise.load_model(content)


def test_a_cut_off_or_missing_file_is_refused(saved):
    with pytest.raises(BundleError, match="not a whole"):
        partwise.load_model(saved.read_bytes()[:-1])
    with pytest.raises(BundleError, match="absent"):
        partwise.load_model(saved.with_name("absent"))


def test_a_later_format_asks_for_an_upgrade(opened):
    manifest, _, load = opened
    manifest["format_version"] = FORMAT_VERSION + 1
    with pytest.raises(BundleError, match="Upgrade partwise"):
        load()


def test_a_bundle_builds_no_foreign_type(opened):
    manifest, _, load = opened
    manifest["model"]["recogniser"]["$type"] = "Popen"
    with pytest.raises(BundleError, match="damaged"):
        load()


@pytest.mark.parametrize("seed", range(24))
def test_a_damaged_array_is_refused(opened, seed):
    _, arrays, load = opened
    names = sorted(name for name, array in arrays.items() if array.dtype.kind == "f" and array.size)
    name = names[np.random.default_rng(seed).integers(len(names))]
    damage = [lambda a: a[..., None], lambda a: a * np.nan, lambda a: a.astype(np.uint8)]
    arrays[name] = damage[seed % 3](arrays[name])
    with pytest.raises(BundleError):
        load()


@pytest.mark.parametrize("seed", range(24))
def test_a_damaged_value_is_refused_or_harmless(opened, seed):
    manifest, _, load = opened
    rng, places = (
        np.random.default_rng(seed),
        list(leaves(manifest["model"]["recogniser"]["detectors"])),
    )
    numbers = [place for place in places if not isinstance(place[0][place[1]], str)]
    holder, key = numbers[rng.integers(len(numbers))]
    holder[key] = [-1, 0, 10**12, "text", None, []][seed % 6]
    try:
        model = load()
    except BundleError:
        return
    assert model.detect(demo_scene(0).read(), min_confidence=0).width == 640


@pytest.mark.parametrize("stage", ["search", "second_look"])
def test_a_stage_cannot_ask_for_maps_that_its_basis_lacks(opened, stage):
    manifest, _, load = opened
    manifest["model"]["recogniser"]["detectors"][0][stage]["stage"]["taps"][-1]["stride"] = 64
    with pytest.raises(BundleError, match="don't fit the basis"):
        load()


def test_a_stage_of_any_width_is_refused(opened):
    _, arrays, load = opened
    name = "model.recogniser.detectors.0.search.stage.votes"
    arrays[name] = np.zeros((len(arrays[name]), 5000), np.float16)
    with pytest.raises(BundleError, match="too wide"):
        load()
