from dataclasses import asdict, fields
from typing import Literal, get_args, get_origin

import pytest

from partwise.errors import OptionError
from partwise.options import Kind, TrainOptions


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"preset": "best"}, "'preset' is 'best'; choose from 'fast', 'accurate'"),
        ({"basis": ["gabor", "sift"]}, "'basis' is 'sift'"),
        ({"basis": ["auto", "gabor"]}, "'auto' alone"),
        ({"basis": []}, "one or more"),
        ({"origin": [1]}, "'origin' is .1.; give the names of parts"),
        ({"seed": -1}, "'seed' is -1"),
        ({"seed": 1.5}, "'seed' is 1.5"),
        ({"search_share": 0}, "from 0.01 to 1"),
        ({"second_look": "no"}, "'second_look' is 'no'"),
        ({"filter": "shared"}, "such as 'gabor'"),
        ({"finetune_steps": 50}, "no effect on the preset 'fast'"),
        ({"preset": "finetuned", "kind": "hough_forest"}, "is for the kind 'parts'"),
        ({"presets": "fast"}, "no option 'presets'; use preset,"),
    ],
)
def test_a_bad_option_is_named_with_its_fix(options, named):
    with pytest.raises(OptionError, match=named):
        TrainOptions.from_keywords(**options)


def another_value(option):
    if get_origin(option.type) is Literal:
        return next(value for value in reversed(get_args(option.type)) if value != option.default)
    if get_origin(option.type) is tuple:
        return ["hole"]
    if option.type is bool:
        return not option.default
    return next(option.metadata[b] for b in ("ge", "le") if option.metadata[b] != option.default)


@pytest.mark.parametrize("kind", get_args(Kind))
def test_an_option_that_the_kind_does_not_use_is_refused(kind):
    unused = [option for option in fields(TrainOptions) if kind not in option.metadata["kinds"]]
    assert unused
    for option in unused:
        given = {"kind": kind, option.name: another_value(option)}
        with pytest.raises(
            OptionError, match=f"'{option.name}' has no effect on the kind '{kind}'"
        ):
            TrainOptions.from_keywords(**given)
        stored = TrainOptions(**given)
        assert TrainOptions.from_keywords(**stored.in_effect()) == TrainOptions(kind=kind)
    assert TrainOptions.from_keywords(**asdict(TrainOptions(kind=kind))).kind == kind


def test_a_basis_is_a_name_or_a_list():
    assert TrainOptions(basis="gabor") == TrainOptions(basis=["gabor", "gabor"])
