from dataclasses import replace

import pytest

import partwise
from partwise.data.demo import demo_dataset
from partwise.recognisers.parts import part_calibration, training
from partwise.recognisers.parts.detector import Scoring
from partwise.recognisers.parts.recipe import RECIPES


def shrink_recipes(monkeypatch):
    for name, recipe in RECIPES.items():
        search = replace(recipe.search, crops=110, samples=3000, centres=160)
        look = replace(recipe.look, crops=90, samples=3200, centres=200)
        monkeypatch.setitem(
            RECIPES, name, replace(recipe, search=search, look=look, scoring=Scoring())
        )
    monkeypatch.setattr(part_calibration, "_PROBES", 40)
    monkeypatch.setattr(training, "_DRAWN_TO_LEARN", 6)
    monkeypatch.setattr(training, "_DRAWN_TO_CALIBRATE", 3)


@pytest.fixture
def small_recipes(monkeypatch):
    """The real training at a fifth of its size, for tests that need many models."""
    shrink_recipes(monkeypatch)


@pytest.fixture(scope="session")
def train_small():
    """`train` with the small recipes, for the models that several tests share."""

    def train(dataset, **options):
        with pytest.MonkeyPatch.context() as monkeypatch:
            shrink_recipes(monkeypatch)
            return partwise.train(dataset, **options)

    return train


@pytest.fixture(scope="session")
def valves():
    return demo_dataset(9, classes=["valve"])
