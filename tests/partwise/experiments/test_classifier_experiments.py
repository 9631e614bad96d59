import pytest

from partwise.errors import OptionError
from partwise.experiments import run_experiment


def test_mvc_rejects_what_the_svm_accepts(tmp_path):
    [row] = run_experiment("mvc", tmp_path, quick=True).records()
    assert abs(row["MVC accuracy"] - row["SVM accuracy"]) < 0.01
    assert row["MVC far accepted"] < row["SVM far accepted"] / 10


def test_two_modes_defeat_only_the_global_metric(tmp_path):
    rows = {name: pair for name, *pair in run_experiment("two_modes", tmp_path, quick=True).rows}
    assert rows["global metric"][0] > 0.97 and rows["global metric"][1] < 0.85
    assert min(*rows["exemplar"], *rows["exemplar, EM"]) > 0.93


def test_intersection_reports_growing_support_and_a_close_table(tmp_path):
    small, large = run_experiment("intersection", tmp_path, quick=True).records()
    assert small["support vectors"] < large["support vectors"]
    assert 0 < large["table error"] < 0.01


def test_categoriser_needs_data(tmp_path):
    with pytest.raises(OptionError, match="one folder a class"):
        run_experiment("categoriser", tmp_path)
