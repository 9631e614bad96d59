import numpy as np
import pytest

from partwise.errors import LabelError, OptionError
from partwise.experiments import run_experiment
from partwise.experiments.cars import equal_recall, hits, read_scenes

CAR = np.array([[50.0, 30, 100, 40]])


@pytest.mark.parametrize(
    ("box", "single", "multi"),
    [
        ((74, 30, 100, 40), True, True),
        ((76, 30, 100, 40), False, False),
        ((50, 21, 100, 40), True, True),
        ((50, 19, 100, 40), False, False),
        ((70, 38, 100, 40), False, False),  # inside both limits, but outside their ellipse
        ((40, 26, 120, 48), True, True),
        ((35, 24, 130, 52), True, False),
    ],
)
def test_the_sets_rules(box, single, multi):
    assert hits(np.array([box], float), CAR, fixed_size=True) == [single]
    assert hits(np.array([box], float), CAR, fixed_size=False) == [multi]


def test_a_car_is_credited_once():
    assert hits(np.vstack([CAR, CAR]), CAR, fixed_size=False) == [True, False]
    assert hits(CAR, np.zeros((0, 4)), fixed_size=False) == [False]


def test_recall_is_read_where_it_equals_precision():
    assert equal_recall(np.array([True, False, True, True, True]), cars=4) == 0.75


def test_missing_and_broken_data_are_named(tmp_path):
    with pytest.raises(OptionError, match=r"test_single\.json"):
        run_experiment("cars", tmp_path, data=tmp_path)
    (tmp_path / "broken.json").write_text("{}")
    with pytest.raises(LabelError, match=r"broken\.json"):
        read_scenes(tmp_path / "broken.json")


def test_the_quick_experiment_finds_real_cars(shared, tmp_path):
    table = run_experiment("cars", tmp_path, data=shared / "data/uiuc_cars", quick=True)
    [record] = table.records()
    assert record["single-scale"] >= 0.7
    assert (tmp_path / "cars.png").stat().st_size > 5000
