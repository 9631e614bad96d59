
import pytest

from partwise.errors import OptionError
from partwise.options import TrainOptions


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"preset": "best"}, "'preset' is 'best'; choose from 'fast', 'accurate'"),
        ({"basis": ["gabor", "sift"]}, "'basis' is 'sift'"),
        ({"basis": ["auto", "gabor"]}, "'auto' alone"),
        ({"basis": []}, "one or more"),
        ({"seed": -1}, "'seed' is -1"),
        ({"seed": 1.5}, "'seed' is 1.5"),
        ({"search_share": 0}, "from 0.01 to 1"),
        ({"second_look": "no"}, "'second_look' is 'no'"),
        ({"filter": "shared"}, "such as 'gabor'"),
        ({"presets": "fast"}, "no option 'presets'; use preset,"),
    ],
)
def test_a_bad_option_is_named_with_its_fix(options, named):
    with pytest.raises(OptionError, match=named):
        TrainOptions.from_keywords(**options)


def test_a_basis_is_a_name_or_a_list():
    assert TrainOptions(basis="gabor") == TrainOptions(basis=["gabor", "gabor"])
