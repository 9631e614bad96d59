import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partwise.data.dataset import ObjectClass
from partwise.data.demo import DEMO_CLASSES, Plant, demo_scene
from partwise.data.images import decode_image
from partwise.drawing import (
    LAYERS,
    draw_classification,
    draw_detections,
    draw_labels,
    encode_jpeg,
)
from partwise.errors import OptionError
from partwise.results import (
    Box,
    Classification,
    ClassScore,
    Detections,
    FoundGroup,
    FoundObject,
    FoundPart,
    PlacedPart,
    Pose,
)

CLASSES = (ObjectClass("mug", ("rim",)),)


def black(width=400, height=300):
    return np.zeros((height, width, 3), np.uint8)


def one_object(name="mug", x=100, y=100, size=120):
    part = PlacedPart("rim", x + size / 4, y + size / 2, 0.9, True)
    pose = Pose(x + size / 2, y + size / 2, 90, 1)
    return FoundObject(0, name, 0.9, Box(x, y, size, size), pose, (part,))


@pytest.mark.parametrize("zoom", [0.5, 1, 3])
@pytest.mark.parametrize(
    ("layer", "x", "y"),
    [("heat", 350, 50), ("parts", 20, 280), ("groups", 50, 280), ("objects", 130, 160)],
)
def test_each_layer_marks_its_own_place_at_any_zoom(layer, x, y, zoom):
    parts = tuple(FoundPart(n, "mug", "rim", 20 + 60 * n, 280, 0.9) for n in range(2))
    found = Detections(400, 300, (one_object(),), (FoundGroup(0, "mug", (0, 1), 0.9),), parts)
    heat = np.zeros((30, 40), np.float32)
    heat[4:6, 34:36] = 1
    pixels = black(int(400 * zoom), int(300 * zoom))

    def brightness(layers):
        drawn = draw_detections(
            pixels, found, CLASSES, layers=layers, heat_maps={("mug", "rim"): heat}
        )
        return drawn[int(y * zoom), int(x * zoom)].max()

    assert brightness([layer]) > 90
    assert brightness(set(LAYERS) - {layer, "groups"}) == 0
    assert not pixels.any()


def test_the_arrow_turns_clockwise():
    drawn = draw_detections(black(), Detections(400, 300, (one_object(),)), CLASSES)
    assert drawn[160, 175].max() > 90 > drawn[140, 160].max()


@pytest.mark.parametrize("names", [("Flügel", "Flögel"), ("крыло", "хвост"), ("πτερό", "ράμφο")])
def test_letters_beyond_ascii_are_told_apart(names):
    first, second = (
        draw_classification(
            black(), Classification(400, 300, (ClassScore(name, 1),)), [ObjectClass(name)]
        )
        for name in names
    )
    assert (first != second).any()


@given(st.text(), st.floats(-1e6, 1e6), st.floats(0, 1e6), st.integers(1, 90), st.integers(1, 90))
def test_any_name_place_and_size_can_be_drawn(name, corner, size, width, height):
    found = Detections(width, height, (one_object(name, corner, corner, size),))
    drawn = draw_detections(black(width, height), found, [ObjectClass(name, ("rim",))])
    assert decode_image(encode_jpeg(drawn)).shape == (height, width, 3)


def test_hidden_labels_are_hollow():
    photo = demo_scene(0, objects=[Plant("valve", 320, 240, covered=("wheel",))])
    drawn = draw_labels(black(640, 480), photo, DEMO_CLASSES)
    bright = [drawn[int(y), int(x)].max() > 90 for x, y in photo.labels[0].parts_xy]
    assert bright == [True, True, True, True, False]


def test_unknown_layer():
    with pytest.raises(OptionError, match="'boxes'; choose from heat"):
        draw_detections(black(), Detections(400, 300), CLASSES, layers=["boxes"])
