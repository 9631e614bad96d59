import os
import pickle
import shutil
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings
from tests import arena
from tests.partwise.gauging import bench
from tests.small.recipes import shrink_recipes, shrink_recipes_of_new_processes

import partwise
from partwise.data.demo import demo_dataset, demo_scene
from partwise.naming import with_individuals

SHARED = Path(__file__).parents[2] / "shared"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """A long test that comes last keeps one worker busy while the others have nothing to do."""
    items.sort(key=lambda item: not item.get_closest_marker("long"))


@pytest.fixture(scope="session")
def shared():
    """The folder of real photos and label files, which is not part of the project."""
    if not SHARED.is_dir():
        pytest.skip("needs the real photos and label files in ../shared")
    return SHARED


@pytest.fixture
def small_recipes(monkeypatch):
    """Trainings are a fifth of their size, here and in the processes that the test starts."""
    shrink_recipes(monkeypatch)
    shrink_recipes_of_new_processes(monkeypatch)


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """`made_once(name, make)` is a folder that `make(folder)` fills once for all the workers."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root

    def made_once(name, make):
        with FileLock(root / f"{name}.lock"):
            if not (root / name).exists():
                make(folder := tmp_path_factory.mktemp(name))
                folder.rename(root / name)
        return root / name

    return made_once


@pytest.fixture(scope="session")
def trained_once(made_once):
    """`trained_once(name, dataset)` is a model with default options, trained once a run."""

    def trained_once(name, dataset):
        folder = made_once(name, lambda folder: partwise.train(dataset).save(folder / "model"))
        return partwise.load_model(folder / "model")

    return trained_once


@pytest.fixture(scope="session")
def demo_training(made_once):
    """A folder with the demo's `model`, and what that `said` before it was ever saved."""

    def train(folder):
        model = partwise.train(demo_dataset())
        said = model.detect(demo_scene(0).read()), model.report, model.options
        (folder / "said").write_bytes(pickle.dumps(said))
        model.save(folder / "model")

    return made_once("demo", train)


@pytest.fixture(scope="session")
def demo_model(demo_training):
    """A real model of the demo's two classes, trained once a run with default options."""
    return partwise.load_model(demo_training / "model")


@pytest.fixture(scope="session")
def lever_model(trained_once):
    """A model of a stamped lever, from one photo of it."""
    return trained_once("lever", bench.Camera().dataset(bench.LEVER, [[(0, 0)]]))


@pytest.fixture(scope="session")
def video_guide(made_once, tmp_path_factory):
    """The folder in which the video guide's steps have been run, on drawn beetles."""
    followed = made_once("guide", arena.follow_guide)
    return shutil.copytree(followed, tmp_path_factory.mktemp("guide"), dirs_exist_ok=True)


@pytest.fixture(scope="session")
def beetle_model(video_guide):
    """The guide's model. Its labels show two beetles in each photo."""
    return partwise.load_model(video_guide / "animals.safetensors")


@pytest.fixture(scope="session")
def named_model(beetle_model):
    """That model, taught that the dark beetle is the male and the light one the female."""
    scenes = arena.coloured(arena.TRIAL[:36:4], arena.COLOURS.values())
    return with_individuals(beetle_model, [arena.photo(each, arena.COLOURS) for each in scenes])
