"""What poses are measured from."""

from dataclasses import astuple, replace

import numpy as np
import pytest
from tests.partwise.gauging.bench import LEVER, Camera

import partwise
from partwise.errors import OptionError
from partwise.zeroing import with_zeros

CAMERA = Camera()
PHOTO = CAMERA.photo(LEVER, [(10 + 5j, 40)])


def pose_of(model):
    return astuple(model.detect(PHOTO).objects[0].pose)


def declaring(model, **options):
    return with_zeros(replace(model, options=partwise.TrainOptions(**options)), None)


def renamed(model, *parts):
    return replace(model, classes=(replace(model.classes[0], parts=parts),))


def test_parts_may_declare_the_origin_and_the_zero_direction(lever_model):
    model = declaring(lever_model, origin=["pivot", "lever/stop"], direction="pin")
    pivot, pin, stop = CAMERA.parts(LEVER, (10 + 5j, 40))
    origin = (pivot + stop) / 2
    wanted = origin.real, origin.imag, np.angle(pin - origin, deg=True), 1
    assert pose_of(partwise.load_model(model.to_bytes())) == pytest.approx(wanted, abs=0.08)
    assert pose_of(with_zeros(lever_model, model)) == pose_of(model)


def test_a_new_model_keeps_the_zero_of_the_one_before(lever_model):
    shape = lever_model.recogniser.shapes["lever"]
    turned = replace(shape, mean=(shape.mean + 0.1) * 1j, size_px=shape.size_px / 2, zero=None)
    old = replace(lever_model, recogniser=lever_model.recogniser.with_shapes({"lever": turned}))
    wanted = turned.poses(CAMERA.parts(LEVER, (10 + 5j, 40))[None])[0]
    assert wanted[2] == pytest.approx(-50, abs=0.1)
    second = with_zeros(lever_model, old)
    for model in (
        second,
        with_zeros(lever_model, second),
        with_zeros(lever_model, renamed(old, "pivot", "pin", "gone")),
    ):
        assert pose_of(model) == pytest.approx(wanted, abs=0.08)
        assert model.report.warnings == lever_model.report.warnings
    lost = with_zeros(lever_model, renamed(old, "pivot", "b", "c"))
    assert "zero has moved" in lost.report.warnings[-1]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"origin": "pivit"}, "'pivit', which no class has; the parts are 'pivot'"),
        ({"origin": "pin", "direction": "pin"}, "leads nowhere"),
        ({"direction": ["pivot", "pin", "stop"]}, "leads nowhere"),
        ({"symmetry": 3}, "no class has parts that fall on each other"),
    ],
)
def test_a_declaration_that_does_not_fit_is_refused(options, words):
    with pytest.raises(OptionError, match=words):
        partwise.train(CAMERA.dataset(LEVER, [[(0, 0)]]), **options)
