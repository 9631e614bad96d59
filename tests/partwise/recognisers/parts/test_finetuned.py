"""The `finetuned` preset: its network learns, is judged on unseen photos, and needs no PyTorch."""

import subprocess
import sys
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

import partwise
from partwise.bases.backbone import Layer
from partwise.bases.backbone_weights import RESNET
from partwise.data.demo import Plant, demo_dataset, demo_scene
from partwise.errors import BundleError
from partwise.recognisers.parts.class_data import ClassData
from partwise.recognisers.parts.network_look import NetworkLook, Opinion
from partwise.recognisers.parts.recipe import RECIPES

torch = pytest.importorskip("torch", reason="needs the extra partwise[finetune]")
from partwise.recognisers.parts import finetuning, network_training  # noqa: E402

SCENE = demo_scene(1, objects=[Plant("valve", 330, 250, 12)], clutter=0.3)
STEPS = 50


@pytest.fixture(scope="module")
def small_network():
    with pytest.MonkeyPatch.context() as monkeypatch:
        recipe = RECIPES["finetuned"]
        network = replace(recipe.network, side=64, object_px=52)
        monkeypatch.setitem(RECIPES, "finetuned", replace(recipe, network=network))
        yield


@pytest.fixture(scope="module")
def training(train_small, valves, small_network):
    """The model, the photos of each round of the network's crops, and `with_mixture`'s input."""
    rounds, cut, with_mixture = [], ClassData.cut, Mock(wraps=network_training.with_mixture)

    def noting(data, recipes, rng):
        if recipes[0].side == 64:
            rounds.append({photo.name for photo, _ in data.sources})
        return cut(data, recipes, rng)

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(ClassData, "cut", noting)
        monkeypatch.setattr(network_training, "with_mixture", with_mixture)
        model = train_small(valves, preset="finetuned", finetune_steps=STEPS)
    return model, rounds, with_mixture.call_args.args


def with_look(model, **changes):
    [detector] = model.recogniser.detectors
    detector = replace(detector, network=replace(detector.network, **changes), template=None)
    return replace(model, recogniser=replace(model.recogniser, detectors=(detector,)))


def parts_of(model):
    return np.array([(part.x, part.y) for part in model.detect(SCENE.read()).objects[0].parts])


def test_the_network_places_parts_by_itself(training):
    alone = parts_of(with_look(training[0], trust=1.0, reach=1.0))
    assert np.median(np.linalg.norm(alone - SCENE.labels[0].parts_xy, axis=1)) < 8
    assert abs(alone - parts_of(with_look(training[0], trust=0.0))).max() > 0.1


def test_a_veto_costs_clutter_and_not_the_object(training):
    kept, vetoed = (
        [each.confidence for each in model.detect(SCENE.read(), min_confidence=0).objects]
        for model in (with_look(training[0], veto=0.0), with_look(training[0], veto=0.4))
    )
    assert vetoed[0] == kept[0] > training[0].threshold
    assert vetoed[-1] < kept[-1]


@pytest.mark.parametrize(("chance", "has_veto"), [(0.6, True), (0.3, False)])
def test_a_network_that_rejects_true_objects_gets_no_veto(training, monkeypatch, chance, has_veto):
    look, data, tried = training[2]
    scores = np.concatenate([findings.objects.scores for findings in tried.values()])
    look = replace(look, least_score=scores.max())  # those too weak to be looked at don't count

    def opinion(look, canvas, shape, landmarks, scores):
        return Opinion(landmarks, chance * (scores >= look.least_score))

    monkeypatch.setattr(NetworkLook, "__call__", opinion)
    assert (network_training.with_mixture(look, data, tried).veto > 0) == has_veto


def test_the_report_has_only_photos_that_the_network_had_not_seen(training, valves):
    model, rounds, _ = training
    everything = {photo.name for photo in valves.photos if photo.labels}
    reported = {name for pair in model.report.held_out.confusion for name in pair.photos}
    assert reported == everything - rounds[0] != set()
    assert rounds[-1] == everything


def test_detection_needs_no_pytorch(training, tmp_path):
    training[0].save(tmp_path / "model.safetensors")
    (tmp_path / "photo.jpg").write_bytes(SCENE.read())
    script = (
        "import sys; sys.modules['torch'] = None; import partwise\n"
        "print(partwise.load_model('model.safetensors').detect('photo.jpg').objects[0].parts[0].x)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)
    assert float(printed) == pytest.approx(parts_of(training[0])[0, 0], abs=0.02)


def test_a_bundle_whose_network_lacks_a_layer_is_refused(training):
    content = training[0].to_bytes()
    with pytest.raises(BundleError):
        partwise.load_model(content.replace(b"lateral2", b"lateral9"))
    [detector] = training[0].recogniser.detectors
    one_map = Layer("landmarks", np.zeros((1, 48, 1, 1), "f4"), np.zeros(1, "f4"))
    network = replace(detector.network.network, layers=(*detector.network.network.layers, one_map))
    with pytest.raises(ValueError, match="doesn't fit its shape model"):
        with_look(training[0], network=network)


def test_the_graph_computes_what_pytorch_does():
    rng = np.random.default_rng(0)
    tuner = finetuning.FineTuner(RESNET.read(), 3, rng)
    images = rng.integers(0, 256, (2, 64, 64, 3), np.uint8)
    places = rng.uniform(0, 64, (2, 3, 2)).astype("f4")
    tuner.step(finetuning.Batch(images, places, np.ones((2, 3), "f4"), np.ones(2, bool)), 1e-3)
    with torch.no_grad():
        wanted, _ = tuner._model.cpu().eval()(torch.tensor(images).permute(0, 3, 1, 2).float())
    np.testing.assert_allclose(tuner.network()(images)[0], wanted, atol=1e-3 * wanted.abs().max())


def test_a_class_of_boxes_reports_progress_and_stops_when_told(train_small, small_network):
    dataset, shares = demo_dataset(5, classes=["valve"]), []
    blank = {"parts_xy": np.zeros((0, 2)), "visibility": np.zeros(0, int)}
    photos = (
        replace(p, labels=tuple(replace(a, **blank) for a in p.labels)) for p in dataset.photos
    )
    dataset = replace(dataset, classes=(dataset.classes[0].with_parts(()),), photos=tuple(photos))

    def progress(stage, share):
        shares.extend([share] * stage.startswith("fine-tuning"))
        if len(shares) == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_small(dataset, preset="finetuned", finetune_steps=10**6, progress=progress)
    assert shares[0] < shares[1] < shares[2]


@pytest.mark.parametrize("accelerator", ["cuda", "mps", None])
def test_a_gpu_is_chosen_where_there_is_one(monkeypatch, accelerator):
    device = accelerator and torch.device(accelerator)
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda check_available: device)
    assert finetuning.best_device().type == (accelerator or "cpu")
