"""Editing the classes, on the labelling page and behind its back."""

import pytest
from playwright.sync_api import expect
from tests.service.console.labelling import VALVE, names, opened, parts, put_classes, put_labels

from partwise.data.demo import DEMO_CLASSES

PARTS = list(DEMO_CLASSES[0].parts)
PLIERS = ("pliers", {"jaws": (400, 300)})
TRADED = {"parts": PARTS, "renamed_parts": {"inlet": "outlet", "outlet": "inlet"}}


def consent(tab):
    return tab.page.get_by_label("Delete those labels")


def test_labels_follow_their_classes_and_go_only_with_consent(tab, blank):
    page = opened(tab, blank).page
    tab.click(*VALVE[0])
    tab.click(*VALVE[1])
    tab.button("Edit classes").click()
    page.get_by_label("Name of class 1").fill("tap")
    page.get_by_label("Part 2 of class 1").fill("spout")
    tab.button("Remove part 1").click()
    tab.press("Escape", "Escape")
    tab.button("Save").click()
    tab.sees("This would delete labels: 1 of part 'inlet'", "dialog")
    assert len(tab.stored(blank)[0]["parts"]) == 2
    consent(tab).check()
    tab.button("Save").click()
    tab.sees("spout", ".objects")
    [label] = tab.stored(blank)
    assert (label["class"], parts(label)) == ("tap", {"spout": (VALVE[1], "visible")})

    # The work goes on where it was.
    expect(page.get_by_role("dialog")).to_have_count(0)
    tab.click(*VALVE[2])
    assert names(tab.stored(blank)) == ["spout", "body"]


@pytest.mark.parametrize("more", ["a class is removed", "a photo is labelled elsewhere"])
def test_consent_holds_only_for_the_labels_that_were_named(tab, blank, more):
    put_labels(tab, blank, [{"inlet": VALVE[0], "outlet": VALVE[1]}, PLIERS])
    opened(tab, blank).button("Edit classes").click()
    tab.button("Remove part 1").click()
    tab.button("Save").click()
    consent(tab).check()
    before = tab.stored(blank)
    if more == "a class is removed":
        tab.button("Remove class 2").click()
    else:
        put_labels(tab, blank, [{"inlet": VALVE[0]}], index=1)
    tab.button("Save").click()
    tab.sees("1 of class 'pliers'" if "class" in more else "2 of part 'inlet'", "dialog")
    expect(consent(tab)).not_to_be_checked()
    assert tab.stored(blank) == before


def test_the_photos_of_a_removed_class_are_unlabelled(tab, blank):
    put_labels(tab, blank, [PLIERS])
    put_labels(tab, blank, [PLIERS, {"inlet": VALVE[0]}], index=1)
    opened(tab, blank).button("Edit classes").click()
    tab.button("Remove class 2").click()
    tab.button("Save").click()
    consent(tab).check()
    tab.button("Save").click()
    expect(tab.page.locator(".photo .state")).to_have_text(["Not labelled", "1 object"])
    assert (tab.stored(blank), names(tab.stored(blank, 1))) == (None, ["inlet"])


def test_faulty_names_are_explained_in_the_dialogs_own_words(tab, blank):
    page = opened(tab, blank).page
    tab.button("Edit classes").click()
    page.get_by_label("Part 2 of class 1").fill("inlet")
    tab.button("Save").click()
    tab.sees("More than one part of class 'valve' is named 'inlet'. Rename one.", "dialog")
    page.get_by_label("Name of class 2").fill(" ")
    tab.button("Save").click()
    tab.sees("Give class 2 a name", "dialog")


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        ([TRADED], ["outlet", "inlet", "body"]),
        ([{"parts": PARTS[1::-1] + PARTS[2:]}], ["inlet", "outlet", "body"]),
        (
            [TRADED, {"parts": ["in", *PARTS[1:]], "renamed_parts": {"inlet": "in"}}],
            ["outlet", "in", "body"],
        ),
        ([{"parts": PARTS[1:]}, {"parts": PARTS}], [None, "outlet", "body"]),
    ],
    ids=["traded", "reordered", "traded and renamed", "removed and added anew"],
)
def test_clicks_follow_classes_that_were_edited_elsewhere(tab, blank, edits, expected):
    """Of three clicks, one is saved before the edits, one waits unsaved, and one comes after."""
    opened(tab, blank).click(*VALVE[0])
    tab.stored(blank)
    for edit, (old, new) in zip(edits, [("valve", "tap"), ("tap", "tap")], strict=False):
        put_classes(tab, blank, [edit | {"name": new, "renamed_from": old}])
    tab.click(*VALVE[1])
    tab.sees("tap", ".objects")
    tab.click(*VALVE[2])
    placed = [(name, (xy, "visible")) for name, xy in zip(expected, VALVE, strict=False) if name]
    assert parts(tab.stored(blank)[0]) == dict(placed)
    tab.press("Control+z")
    assert parts(tab.stored(blank)[0]) == dict(placed[:-1])


def test_a_photo_that_is_opened_after_names_were_traded_is_not_renamed_twice(tab, blank):
    put_labels(tab, blank, [{"inlet": VALVE[0], "outlet": VALVE[1]}], index=1)
    put_classes(opened(tab, blank), blank, [TRADED | {"name": "tap", "renamed_from": "valve"}])
    tab.press("ArrowRight")
    tab.sees("tap", ".objects")
    tab.drag(VALVE[0], VALVE[2])
    moved = {"outlet": (VALVE[2], "visible"), "inlet": (VALVE[1], "visible")}
    assert parts(tab.stored(blank, 1)[0]) == moved
