"""Only what the user saw and chose is stored."""

import pytest
from benchmarks.servers import launcher, zipped
from playwright.sync_api import expect
from tests.service.console.labelling import VALVE, names, opened, parts

from partwise.data import Dataset
from partwise.data.demo import DEMO_CLASSES

MODEL = {"sha256": "0", "trained_photos": 3}
PROPOSED = [{"name": "inlet", "x": 300, "y": 300}, {"name": "wheel", "x": 400, "y": 400}]
PROPOSAL = {"labels": [{"class": "valve", "parts": PROPOSED}], "confidences": [0.9]}
# Presses Enter in the very moment in which a proposal is drawn.
HASTY_ENTER = """() => new MutationObserver((_, observer) => {
    if (!document.querySelector(".surface .dashed")) return;
    observer.disconnect();
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", bubbles: true }));
    document.body.dataset.pressed = true;
}).observe(document.querySelector(".surface"), { childList: true, subtree: true })"""


@pytest.fixture
def propose(tab, blank):
    """Opens `blank`. Proposals are held back until `propose()`, so that a test decides when."""
    waiting, state = [], {"model": MODEL, "job": None}
    tab.page.route("**/assist", lambda route: route.fulfill(json=state))
    tab.page.route("**/proposals/*", lambda route: waiting.append(route))
    opened(tab, blank)

    def propose():
        def answer(route):
            route.fulfill(json=PROPOSAL | {"classes_revision": 2})

        tab.page.route("**/proposals/*", answer)
        for route in waiting:
            answer(route)

    return propose


def test_a_key_that_comes_with_a_proposal_does_not_accept_it(tab, blank, propose):
    tab.page.evaluate(HASTY_ENTER)
    propose()
    tab.sees("Model-labelled", ".guide")
    expect(tab.page.locator("body")).to_have_attribute("data-pressed", "true")
    assert tab.stored(blank) is None

    # Nor does the second of two Enters accept the next photo's.
    tab.page.evaluate("delete document.body.dataset.pressed")
    tab.page.evaluate(HASTY_ENTER)
    tab.press("Enter")
    tab.sees("valve7.jpg", ".toolbar")
    tab.sees("Model-labelled", ".guide")
    expect(tab.page.locator("body")).to_have_attribute("data-pressed", "true")
    assert (names(tab.stored(blank)), tab.stored(blank, 1)) == (["inlet", "wheel"], None)


@pytest.mark.parametrize("button", ["Accept", "Next photo"])
def test_even_a_slow_double_click_moves_on_once(tab, blank, propose, button):
    propose()
    tab.sees("Model-labelled", ".guide")
    if button == "Next photo":
        tab.press("a")
    tab.button(button).click()
    tab.sees("valve7.jpg", ".toolbar")
    tab.button("Accept").hover()
    tab.sees("Model-labelled", ".guide")
    tab.page.mouse.down(click_count=2)
    tab.page.mouse.up(click_count=2)
    assert (names(tab.stored(blank)), tab.stored(blank, 1)) == (["inlet", "wheel"], None)


def test_a_new_object_replaces_a_proposal_unless_that_was_accepted(tab, blank, propose):
    propose()
    tab.sees("Model-labelled", ".guide")
    tab.button("Add valve").click()
    tab.click(*VALVE[0])
    assert [parts(label) for label in tab.stored(blank)] == [{"inlet": (VALVE[0], "visible")}]

    tab.press("Control+z", "Control+z")
    assert tab.stored(blank) is None
    tab.button("Accept and add more").click()
    tab.press("2")
    tab.click(*VALVE[0])
    assert [list(parts(label)) for label in tab.stored(blank)] == [["inlet", "wheel"], ["jaws"]]


@pytest.mark.parametrize("begun", ["a class is chosen", "the mouse is down"])
def test_a_late_proposal_stays_out_of_work_that_has_begun(tab, blank, propose, begun):
    mouse, chosen = tab.page.mouse, begun == "a class is chosen"
    mouse.move(*tab.on_screen(*VALVE[0]))
    tab.press("2") if chosen else mouse.down()
    with tab.page.expect_request_finished(lambda request: "/proposals/" in request.url):
        propose()
    tab.page.evaluate("new Promise(requestAnimationFrame)")
    if chosen:
        mouse.down()
    mouse.up()
    assert names(tab.stored(blank)) == ["jaws" if chosen else "inlet"]


def test_a_proposal_that_is_not_found_is_asked_for_once(tab, blank):
    asked = []
    tab.page.on("request", lambda request: asked.append(request.url.rpartition("/assist")[2]))
    tab.page.route("**/assist", lambda route: route.fulfill(json={"model": MODEL, "job": None}))
    with tab.page.expect_response(lambda reply: "/proposals/" in reply.url):
        opened(tab, blank)
    tab.page.wait_for_load_state("networkidle")
    proposals = [each for each in asked if each.startswith("/proposals/")]
    assert len(proposals) == len(set(proposals))
    tab.sees("Proposing", ".assistant")


def test_the_assistant_learns_a_name_that_changed_while_it_was_queued(
    tab, scenes, tmp_path, small_recipes
):
    with launcher(tmp_path) as launch:
        tab.server = launch("serve", "--no-worker")
        archive = zipped(Dataset(DEMO_CLASSES[:1], tuple(scenes[:3])))
        tab.server.client.post("/v1/datasets", data={"name": "set"}, files={"file": archive})
        opened(tab, "set").sees("Waiting for a worker", ".assistant")
        tab.button("Edit classes").click()
        tab.page.get_by_label("Part 1 of class 1").fill("mouth")
        tab.button("Save").click()
        tab.sees("mouth", ".objects")
        tab.page.reload()
        tab.sees("Waiting for a worker", ".assistant")
        launch("worker")
        expect(tab.page.locator(".assistant")).to_contain_text("Proposing from 3", timeout=600_000)
