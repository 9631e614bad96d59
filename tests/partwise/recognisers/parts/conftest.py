import pytest
from tests.small.recipes import shrink_recipes

import partwise
from partwise.data.demo import demo_dataset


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
