import numpy as np
import pytest

import partwise
from partwise.data.demo import demo_dataset, demo_scene
from partwise.evaluation.folds import fold_of
from partwise.evaluation.metrics import evaluate
from partwise.options import TrainOptions
from partwise.recognisers import auto_basis
from partwise.recognisers.parts.class_data import gather_class
from partwise.recognisers.parts.recipe import RECIPES


@pytest.fixture(autouse=True)
def few_crops(monkeypatch, small_recipes):
    monkeypatch.setattr(auto_basis, "_CROPS", 48)


@pytest.fixture(scope="module")
def valves():
    return demo_dataset(12, classes=["valve"])


def test_auto_trains_records_why_and_survives_saving(valves):
    model = partwise.load_model(partwise.train(valves, basis="auto").to_bytes())
    choice = model.report.details["auto_basis"]
    title = " + ".join(choice["chosen"])
    assert model.options.basis == ("auto",)
    assert len(choice["scores"]) == len(auto_basis.CANDIDATES)
    assert choice["scores"][title] >= max(choice["scores"].values()) - 0.006
    assert choice["reason"].startswith(title)
    scenes = [demo_scene(seed, objects=1, classes=["valve"]) for seed in range(4)]
    pairs = [(scene, model.detect(scene.read())) for scene in scenes]
    assert evaluate(pairs, model.classes, model.threshold).found >= 3


@pytest.mark.parametrize(
    ("candidates", "chosen"),
    [
        ((("colour",), ("gradients", "colour")), ("gradients", "colour")),
        ((("gradients", "colour"), ("colour", "gradients")), ("gradients", "colour")),
    ],
)
def test_only_a_clearly_better_basis_replaces_the_quickest(valves, monkeypatch, candidates, chosen):
    monkeypatch.setattr(auto_basis, "CANDIDATES", candidates)
    rng = np.random.default_rng(0)
    data = gather_class(
        valves.classes[0], valves.photos, fold_of(valves.photos), TrainOptions(), rng
    )
    assert auto_basis.choose_basis([data], RECIPES["fast"].look, rng)[0] == chosen
