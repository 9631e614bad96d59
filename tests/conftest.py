from pathlib import Path

import pytest
from hypothesis import settings
from tests import arena
from tests.partwise.gauging import bench

import partwise
from partwise.data.demo import demo_dataset
from partwise.naming import with_individuals

SHARED = Path(__file__).parents[2] / "shared"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of real photos and label files, which is not part of the project."""
    if not SHARED.is_dir():
        pytest.skip("needs the real photos and label files in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def demo_model():
    """A real model of the demo's two classes, trained once a run with default options."""
    return partwise.train(demo_dataset())


@pytest.fixture(scope="session")
def lever_model():
    """A model of a stamped lever, from one photo of it."""
    return partwise.train(bench.Camera().dataset(bench.LEVER, [[(0, 0)]]))


@pytest.fixture(scope="session")
def video_guide(tmp_path_factory):
    """The folder in which the video guide's steps have been run, on drawn beetles."""
    arena.follow_guide(folder := tmp_path_factory.mktemp("guide"))
    return folder


@pytest.fixture(scope="session")
def beetle_model(video_guide):
    """The guide's model. Its labels show two beetles in each photo."""
    return partwise.load_model(video_guide / "animals.safetensors")


@pytest.fixture(scope="session")
def named_model(beetle_model):
    """That model, taught that the dark beetle is the male and the light one the female."""
    scenes = arena.coloured(arena.TRIAL[:36:4], arena.COLOURS.values())
    return with_individuals(beetle_model, [arena.photo(each, arena.COLOURS) for each in scenes])
