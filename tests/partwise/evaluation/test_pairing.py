import numpy as np
import pytest

from partwise.data import Label, ObjectClass, Photo
from partwise.errors import LabelError
from partwise.evaluation.pairing import in_model_terms, pair_classes


def paired(labelled, learned):
    pairs = pair_classes(*([ObjectClass(name) for name in names] for names in (labelled, learned)))
    return [(name, kind.name) for name, (_, kind) in pairs.items()]


@pytest.mark.parametrize(
    ("labelled", "learned", "expected"),
    [
        (["cup", "jug"], ["jug", "pan", "cup"], [("jug", "jug"), ("cup", "cup")]),
        (["object"], ["cup"], [("object", "cup")]),
        (["cup"], ["object"], [("cup", "object")]),
        ([], ["cup", "jug"], [("cup", "cup"), ("jug", "jug")]),
    ],
)
def test_only_what_both_sides_have_is_scored(labelled, learned, expected):
    assert paired(labelled, learned) == expected


@pytest.mark.parametrize(("labelled", "learned"), [(["cup"], ["jug"]), (["object"], ["a", "b"])])
def test_unlike_names_are_refused(labelled, learned):
    with pytest.raises(LabelError, match="same names"):
        paired(labelled, learned)


def test_labels_take_the_models_names_and_order():
    pairs = pair_classes([ObjectClass("object", ("a", "b"))], [ObjectClass("cup", ("b", "c", "a"))])
    own = Label("object", (0, 0, 9, 9), np.array([[1.0, 2], [3, 4]]), np.array([1, 2]))
    other = Label("jug", (0, 0, 9, 9), np.zeros((0, 2)), np.zeros(0, int))
    [label] = in_model_terms(Photo("p", 9, 9, bytes, (other, own)), pairs).labels
    assert (label.class_name, label.visibility.tolist()) == ("cup", [2, 0, 1])
    assert label.parts_xy[[0, 2]].tolist() == [[3, 4], [1, 2]]
