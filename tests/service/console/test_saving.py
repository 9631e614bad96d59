"""The labelling page beside other tabs, and with a service that is away or refuses."""

import pytest
from playwright.sync_api import expect
from tests.service.console.labelling import VALVE, names, opened, parts, put_labels


@pytest.mark.parametrize(("choice", "kept"), [("Load theirs", 0), ("Overwrite with mine", 1)])
def test_of_two_tabs_labels_only_a_click_drops_one_and_undo_brings_it_back(
    new_tab, blank, choice, kept
):
    first, second = opened(new_tab(), blank), opened(new_tab(), blank)
    first.click(*VALVE[0])
    theirs = first.stored(blank)
    second.click(*VALVE[1])
    second.press("Enter")
    second.sees("Changed elsewhere", "dialog")
    second.press("Enter", "Space", "Escape", "Escape", "Escape", "Enter")
    expect(second.page.get_by_role("dialog")).to_be_visible()
    second.sees("Not saved", ".saving")
    assert first.stored(blank) == theirs

    second.button(choice).click()
    assert parts(second.stored(blank)[0]) == {"inlet": (VALVE[kept], "visible")}
    shown = second.page.locator(".surface .part").bounding_box()
    assert shown["x"] == pytest.approx(second.on_screen(*VALVE[kept])[0], abs=10)
    second.press("Control+z")
    assert parts(second.stored(blank)[0]) == {"inlet": (VALVE[1 - kept], "visible")}


def test_a_tab_that_is_come_back_to_shows_what_was_saved_meanwhile(tab, blank):
    put_labels(opened(tab, blank), blank, [{"wheel": VALVE[4]}])
    tab.page.evaluate("dispatchEvent(new Event('focus'))")
    tab.sees("1/5", ".objects")


def test_lost_replies_are_no_conflict(tab, blank):
    page, lost = opened(tab, blank).page, []

    def lose_the_reply(route):
        lost.append(route.fetch().status)
        route.abort()

    page.route("**/labels", lose_the_reply)
    tab.click(*VALVE[0])
    tab.sees("Not saved", ".saving")
    tab.click(*VALVE[1])
    page.unroute_all(behavior="wait")
    assert names(tab.stored(blank)) == ["inlet", "outlet"]
    assert lost[0] == 200
    tab.press("Control+z")
    assert names(tab.stored(blank)) == ["inlet"]


def test_no_key_gives_up_a_refused_change_and_undo_brings_it_back(tab, blank):
    page = opened(tab, blank).page
    full = {"code": "storage_full", "detail": "The disk is full."}
    page.route("**/labels", lambda route: route.fulfill(status=507, json=full), times=1)
    tab.click(*VALVE[0])
    tab.sees("The disk is full.", "dialog")
    tab.press("Enter", "Escape", "Escape")
    tab.button("Give up the change").click()
    assert tab.stored(blank) is None
    tab.press("Control+z")
    assert names(tab.stored(blank)) == ["inlet"]


def test_in_an_outage_changes_wait_and_questions_do_not(tab, blank):
    page = opened(tab, blank).page
    page.context.set_offline(True)
    tab.click(*VALVE[0])
    tab.click(*VALVE[1])
    tab.sees("Not saved", ".saving")

    tab.button("More actions").click()
    tab.button("Delete this photo").click()
    tab.sees("valve6.jpg and its labels", "dialog")
    tab.button("Delete").click()
    tab.sees("doesn't answer", "dialog")
    tab.button("Cancel").click()
    tab.button("Edit classes").click()
    tab.button("Save").click()
    tab.sees("not saved yet", "dialog")
    tab.button("Cancel").click()
    tab.press("ArrowRight")

    page.context.set_offline(False)
    assert names(tab.stored(blank)) == ["inlet", "outlet"]
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect(page.locator(".photo")).to_have_count(2)


def test_deleting_takes_the_photo_in_view_and_shows_the_next(tab, blank, scenes):
    address = f"/v1/datasets/{blank}/photos"
    tab.server.client.post(address, files={"image": (scenes[2].name, scenes[2].read())})
    opened(tab, blank).press("ArrowRight")
    for left, then in (
        (["valve6.jpg", "valve8.jpg"], "valve8.jpg"),
        (["valve6.jpg"], "valve6.jpg"),
    ):
        tab.button("More actions").click()
        tab.button("Delete this photo").click()
        tab.button("Delete").click()
        tab.sees(then, ".toolbar")
        assert [photo["name"] for photo in tab.server.client.get(address).json()["items"]] == left
    tab.button("More actions").click()
    tab.button("Delete this photo").click()
    tab.button("Delete").click()
    tab.sees("No photos yet")
