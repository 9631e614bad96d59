import re
from dataclasses import replace

import pytest
from benchmarks.servers import wait_for, zipped
from playwright.sync_api import expect
from tests.service.console.labelling import VALVE, names, opened, parts, put_classes, put_labels


def box(label):
    return pytest.approx(tuple(label["box"].values()), abs=2)


def test_placing_correcting_and_undoing(tab, blank):
    page = tab.visit("datasets", blank, "label").page
    tab.click(*VALVE[0])
    tab.press("s")
    page.keyboard.down("Shift")
    tab.click(*VALVE[2])
    page.keyboard.up("Shift")
    tab.click(*VALVE[3])
    tab.press("h", "h")
    tab.click(*VALVE[4])
    placed = {
        "inlet": (VALVE[0], "visible"),
        "body": (VALVE[2], "hidden"),
        "bonnet": (VALVE[3], "visible"),
        "wheel": (VALVE[4], "visible"),
    }
    [label] = tab.stored(blank)
    assert parts(label) == placed

    # The box that is shown is the one that is stored, and it follows the parts after a reload.
    page.reload()
    tab.drag(VALVE[4], (300, 300))
    [label] = tab.stored(blank)
    assert box(label) == (80, 80, 240, 240)
    shown = page.locator(".surface .outline").bounding_box()
    assert (shown["x"], shown["y"]) == pytest.approx(tab.on_screen(80, 80), abs=3)
    tab.press("Control+z")
    assert parts(tab.stored(blank)[0]) == placed

    # Zoomed and panned, a drag still lands where it is aimed.
    width = page.locator(".picture").evaluate("picture => getComputedStyle(picture).width")
    page.mouse.move(*tab.on_screen(*VALVE[2]))
    page.mouse.wheel(0, -300)
    expect(page.locator(".picture")).not_to_have_css("width", width)
    aim = tab.on_screen(260, 170)
    tab.drag((220, 150), (260, 170))
    assert tab.on_screen(220, 150) == pytest.approx(aim, abs=1.5)
    tab.drag(VALVE[3], (170, 190))
    page.get_by_label("Swap with…").select_option("inlet")
    swapped = placed | {"inlet": ((170, 190), "visible"), "bonnet": (VALVE[0], "visible")}
    assert parts(tab.stored(blank)[0]) == swapped
    expect(page.get_by_label("Swap with…")).to_have_value("Swap with…")

    tab.press("0", "b")
    tab.drag((300, 320), (60, 50))
    tab.press("2")
    tab.click(400, 300)
    valve, pliers = tab.stored(blank)
    assert box(valve) == (60, 50, 240, 270)
    assert (pliers["class"], parts(pliers)) == ("pliers", {"jaws": ((400, 300), "visible")})

    tab.press("e")
    assert tab.stored(blank) == []
    tab.press("Control+z")
    tab.button("Remove pliers 2").click()
    assert tab.stored(blank) == [valve]
    tab.button("Remove valve 1").click()
    assert tab.stored(blank) is None  # not "empty", which would teach that a valve is clutter


def test_moving_on_keeps_what_stays_and_gives_only_the_last_photo_an_address(tab, blank, scenes):
    page = tab.visit("datasets", blank, "label").page
    expect(page).to_have_url(re.compile(r"/label/\d+$"))
    first = page.url
    counts = page.evaluate(
        """async () => {
            const lasting = [...document.querySelectorAll(".photo, .toolbar button, .objects *")];
            let addresses = 0;
            navigation.addEventListener("navigate", () => addresses++);
            for (let move = 0; move <= 200; move++) {
                const key = move % 2 ? "ArrowLeft" : "ArrowRight";
                document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
            }
            await new Promise((done) => navigation.addEventListener("navigatesuccess", done));
            return [addresses, lasting.filter((node) => !node.isConnected).length];
        }"""
    )
    assert counts == [1, 0]
    assert page.url != first
    page.reload()
    tab.sees(scenes[1].name, ".toolbar")


def test_every_photo_that_may_come_next_is_fetched_ahead(tab, server, blank, scenes):
    address = f"/v1/datasets/{blank}/photos"
    for scene in scenes[2:]:
        server.client.post(address, files={"image": (scene.name, scene.read())})
    ids = [photo["id"] for photo in server.client.get(address).json()["items"]]
    fetched = set()
    tab.page.on("request", lambda request: fetched.add(request.url.partition("/photos/")[2]))
    tab.visit("datasets", blank, "label", ids[4])
    # The first follows if this one is labelled, and the sixth if it is passed over.
    wanted = {f"{ids[index]}/image?max_side=2000" for index in (0, 3, 4, 5, 6)}
    assert wait_for(lambda: tab.page.wait_for_timeout(20) or wanted <= fetched)


def test_by_keyboard_alone(tab, blank):
    tab.visit("datasets", blank, "label").sees("valve6.jpg", ".toolbar")
    tab.press("ArrowRight")
    tab.sees("valve7.jpg", ".toolbar")
    scale = tab.on_screen(1, 0)[0] - tab.on_screen(0, 0)[0]
    tab.press("p", "Alt+Shift+ArrowRight", "Shift+ArrowUp")
    assert parts(tab.stored(blank, 1)[0]) == {
        "inlet": ((320 + 20 / scale, 240 - 1 / scale), "visible")
    }
    tab.press("?")
    tab.sees("Undo and redo", "dialog")


def press(tab, xy, *, at_s, slip_px=0, hold_s=0.08):
    """One press of the mouse, at the times given, however busy this machine is."""
    browser, (x, y) = tab.page.context.new_cdp_session(tab.page), tab.on_screen(*xy)
    start_s = tab.page.evaluate("performance.timeOrigin") / 1000 + at_s
    for step, dx, after_s in (("Pressed", 0, 0), ("Moved", 1, 0.02), ("Released", 1, hold_s)):
        event = {"type": f"mouse{step}", "x": x + dx * slip_px, "y": y, "button": "left"}
        buttons = {"buttons": int(step != "Released"), "clickCount": 1}
        browser.send("Input.dispatchMouseEvent", event | buttons | {"timestamp": start_s + after_s})


def test_a_double_click_places_one_part_and_a_later_click_another(tab, blank):
    opened(tab, blank)
    press(tab, VALVE[0], at_s=1)
    press(tab, (101, 101), at_s=1.2, slip_px=2)
    assert names(tab.stored(blank)) == ["inlet"]
    press(tab, VALVE[1], at_s=1.4)
    press(tab, VALVE[1], at_s=2.4)
    assert names(tab.stored(blank)) == ["inlet", "outlet", "body"]


@pytest.mark.parametrize("slip_px", [4, 9])
def test_a_click_that_slips_is_a_click_and_a_slow_small_drag_is_a_drag(tab, blank, slip_px):
    opened(tab, blank)
    origin, spots = tab.on_screen(0, 0), [VALVE[0], (107, 100), *VALVE[2:]]
    for second, xy in enumerate([*spots, spots[-1]], 1):  # the last one only selects
        press(tab, xy, at_s=second, slip_px=slip_px)
    assert [xy for xy, _ in parts(tab.stored(blank)[0]).values()] == spots
    assert tab.on_screen(0, 0) == origin

    press(tab, spots[-1], at_s=9, slip_px=slip_px, hold_s=0.6)
    moved = tab.stored(blank)[0]["parts"][-1]
    assert tab.on_screen(moved["x"], 0)[0] == pytest.approx(
        tab.on_screen(*spots[-1])[0] + slip_px, abs=1
    )


@pytest.mark.parametrize("key", ["s", "2", "b"])
def test_undo_takes_back_the_last_step_even_if_that_placed_nothing(tab, blank, key):
    opened(tab, blank).click(*VALVE[0])
    tab.press(key, "Control+z")
    tab.sees("outlet", ".guide h2")
    tab.click(*VALVE[1])
    assert names(tab.stored(blank)) == ["inlet", "outlet"]
    tab.press("Control+z", "Control+z")
    assert tab.stored(blank) is None


def test_a_key_that_comes_before_a_click_is_over_waits_for_it(tab, blank):
    opened(tab, blank).page.mouse.move(*tab.on_screen(*VALVE[0]))
    tab.page.mouse.down()
    tab.press("ArrowRight")
    tab.page.mouse.up()
    tab.sees("valve7.jpg", ".toolbar")
    assert names(tab.stored(blank)) == ["inlet"]


def test_a_double_click_presses_a_button_once_unless_it_is_made_for_repeating(tab, blank):
    put_labels(tab, blank, [{"inlet": xy} for xy in VALVE[:3]])
    opened(tab, blank).button("Remove valve 1").dblclick()
    assert len(tab.stored(blank)) == 2
    tab.button("Empty").dblclick()
    assert tab.stored(blank) == []
    tab.button("Undo").dblclick()
    assert len(tab.stored(blank)) == 3


def test_a_double_click_that_closes_a_dialog_places_no_part_behind_it(tab, blank):
    opened(tab, blank).press("?")
    tab.button("Close").dblclick()
    tab.click(*VALVE[0])
    assert parts(tab.stored(blank)[0]) == {"inlet": (VALVE[0], "visible")}


def test_each_photo_starts_with_its_first_part_in_view(tab, blank):
    put_classes(tab, blank, [{"name": "comb", "parts": [f"tooth {n}" for n in range(60)]}])
    first = opened(tab, blank).page.locator(".part-row").first
    for key in ("ArrowRight", "ArrowLeft"):
        tab.page.locator(".part-row").last.evaluate("row => row.scrollIntoView()")
        expect(first).not_to_be_in_viewport()
        tab.press(key)
        expect(first).to_be_in_viewport()


def test_adding_photos_says_what_became_of_each(tab, blank, scenes, tmp_path):
    address = f"/v1/datasets/{blank}/photos"
    held_out = {"image": ("monday/held out.jpg", scenes[2].read())}
    tab.server.client.post(address, files=held_out, data={"split": "test"}).raise_for_status()
    files = {"copy.jpg": 2, "new.jpg": 3, "new again.jpg": 3, "valve6.jpg": 4, "valve7.jpg": 1}
    for file, scene in files.items():
        (tmp_path / file).write_bytes(scenes[scene].read())
    opened(tab, blank).choose_files("Add photos", [tmp_path / file for file in files])
    for words in (
        "Added 2 photos",
        "valve6.jpg is now valve6 (2).jpg",
        "3 duplicates left out",
        "'copy.jpg' in the test split, as 'monday/held out.jpg'",
    ):
        tab.sees(words, "dialog:has(.lines)")
    tab.button("Close").click()
    expect(tab.page.locator(".photo")).to_have_count(5)
    stored = tab.server.client.get(address).json()["items"]
    assert len({photo["sha256"] for photo in stored}) == len(stored) == 5


def test_the_apis_errors_are_reworded_for_people(tab, blank):
    messages = opened(tab, blank).page.evaluate(
        """async (name) => {
            const { api, form } = await import("./console/lib/api.js");
            const classes = `v1/datasets/${name}/classes`;
            const centipede = { name: "centipede", parts: Array(501).fill("leg") };
            const calls = [
                api.post("v1/datasets", form({})),
                api.post("v1/datasets", form({ name: "x".repeat(101) })),
                api.get("v1/datasets/nothing"),
                api.get("v1/models/nothing"),
                api.get(`v1/datasets/${name}/photos/999999`),
                api.get("v1/nothing"),
                api.put(classes, { revision: 1, classes: [] }),
                api.put(classes, { revision: 2, classes: [centipede] }),
            ];
            return (await Promise.allSettled(calls)).map(({ reason }) => reason.message);
        }""",
        blank,
    )
    assert messages == [
        "Fill in the name.",
        "The name should have at most 100 characters.",
        "There is no dataset 'nothing'.",
        "There is no model 'nothing'.",
        f"Dataset '{blank}' has no photo 999999.",
        "The service has changed since this page was opened. Reload the page.",
        "This was changed in another tab, or by somebody else. Open it again.",
        "The parts should have at most 500 items, not 501.",
    ]


def test_swapped_parts_are_offered_for_review(tab, server, name, valve_dataset):
    first, *others = valve_dataset.photos[:9]
    right, *more = first.labels
    swapped = replace(right, parts_xy=right.parts_xy[[0, 1, 3, 2, 4]])
    spoiled = replace(valve_dataset, photos=(*others, replace(first, labels=(swapped, *more))))
    server.client.post("/v1/datasets", data={"name": name}, files={"file": zipped(spoiled)})
    tab.visit("datasets", name, "label").wait_for_assistant(name)
    tab.sees("Review", ".rows")
    tab.page.get_by_role("button", name=re.compile("^Review")).click()
    tab.page.get_by_title(first.name).click()
    tab.sees("Look for swapped parts", ".guide")
    tab.on_screen(0, 0)
    tab.button("These are right").click()
    expect(tab.page.get_by_title(first.name).filter(has_text="Review")).to_have_count(0)
    reviews = server.client.get(f"/v1/datasets/{name}/assist/reviews").json()["items"]
    assert first.name not in [review["photo"]["name"] for review in reviews]
