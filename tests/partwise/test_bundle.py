import inspect
import json
import pickle
import pkgutil
import subprocess
import sys
from abc import ABC
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pytest
import safetensors.numpy

import partwise
from partwise import bundle
from partwise.arrays import Floats
from partwise.bases.bank import NonlinearBank
from partwise.bundle.tags import TAGS
from partwise.data.demo import demo_scene
from partwise.errors import BundleError


@pytest.fixture(scope="module")
def saved(demo_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("bundle") / "demo.safetensors"
    demo_model.save(path)
    return path


@pytest.fixture
def tree(saved):
    return bundle.read_tree(saved.read_bytes())


def load(tree):
    """With a right checksum, as a bundle that was made to do harm would have."""
    return partwise.load_model(bundle.write_tree(tree))


def leaves(tree):
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        if isinstance(value, dict | list):
            yield from leaves(value)
        else:
            yield tree, key


def test_a_saved_model_is_the_same_model(demo_training, saved):
    model, said = partwise.load_model(saved), pickle.loads((demo_training / "said").read_bytes())
    assert (model.detect(demo_scene(0).read()), model.report, model.options) == said
    assert saved.read_bytes() == (demo_training / "model").read_bytes()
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


def test_a_later_format_asks_for_an_upgrade():
    manifest = json.dumps({"format_version": bundle.FORMAT_VERSION + 1})
    with pytest.raises(BundleError, match="Upgrade partwise"):
        partwise.load_model(safetensors.numpy.save({}, {"partwise": manifest}))


def test_a_zeroed_block_is_refused(saved):
    content = bytearray(saved.read_bytes())
    content[-100_000 : -100_000 + 4096] = bytes(4096)
    with pytest.raises(BundleError, match="checksum"):
        partwise.load_model(bytes(content))


@dataclass(frozen=True)
class First:
    doubt: Floats
    count: int = 3


@dataclass(frozen=True)
class Renamed:
    covariance: Floats = field(metadata={"stored_as": "doubt"})
    count: int = 0


def test_no_bit_of_a_bundle_can_change_unnoticed():
    content = bundle.pack(First(np.arange(2.0)))
    for bit in range(8 * len(content)):
        changed = bytearray(content)
        changed[bit // 8] ^= 1 << bit % 8
        with pytest.raises(BundleError):
            bundle.unpack(bytes(changed), First)


def test_classes_and_fields_can_be_renamed():
    content = bundle.pack(First(np.arange(2.0)))
    renamed = bundle.unpack(content, Renamed)
    assert (renamed.covariance.tolist(), renamed.count) == ([0, 1], 3)
    assert bundle.pack(renamed) == content


def test_every_member_of_a_stored_family_has_one_tag():
    def family(base):
        return {base}.union(*map(family, base.__subclasses__()))

    tagged = [pkgutil.resolve_name(f"partwise.{place}") for place in TAGS.values()]
    roots = {base for cls in tagged for base in cls.__mro__ if ABC in base.__bases__}
    members = {cls for root in roots for cls in family(root) if not inspect.isabstract(cls)}
    assert Counter(tagged) == Counter(members - {NonlinearBank})  # which is only inherited from


@pytest.mark.parametrize("tag", ["Popen", "subprocess:Popen", "gradients", None])
def test_a_bundle_builds_no_foreign_type(tree, tag):
    tree["recogniser"] = {"$type": tag}
    with pytest.raises(BundleError, match="damaged"):
        load(tree)


@pytest.mark.parametrize("seed", range(24))
def test_a_damaged_array_is_refused(tree, seed):
    arrays = [(holder, key) for holder, key in leaves(tree) if isinstance(holder[key], np.ndarray)]
    floats = [(h, key) for h, key in arrays if h[key].dtype.kind == "f" and h[key].size]
    holder, key = floats[np.random.default_rng(seed).integers(len(floats))]
    damage = [lambda a: a[..., None], lambda a: a * np.nan, lambda a: a.astype(np.uint8)]
    holder[key] = damage[seed % 3](holder[key])
    with pytest.raises(BundleError):
        load(tree)


@pytest.mark.parametrize("seed", range(24))
def test_a_damaged_value_is_refused_or_harmless(tree, seed):
    places = leaves(tree["recogniser"]["detectors"])
    numbers = [(holder, key) for holder, key in places if isinstance(holder[key], int | float)]
    holder, key = numbers[np.random.default_rng(seed).integers(len(numbers))]
    holder[key] = [-1, 0, 10**12, "text", None, []][seed % 6]
    try:
        model = load(tree)
    except BundleError:
        return
    assert model.detect(demo_scene(0).read(), min_confidence=0).width == 640


@pytest.mark.parametrize("stage", ["search", "second_look"])
def test_a_stage_cannot_ask_for_maps_that_its_basis_lacks(tree, stage):
    tree["recogniser"]["detectors"][0][stage]["stage"]["taps"][-1]["stride"] = 64
    with pytest.raises(BundleError, match="don't fit the basis"):
        load(tree)


def test_a_stage_of_any_width_is_refused(tree):
    stage = tree["recogniser"]["detectors"][0]["search"]["stage"]
    stage["votes"] = np.zeros((len(stage["votes"]), 5000), np.float16)
    with pytest.raises(BundleError, match="too wide"):
        load(tree)
