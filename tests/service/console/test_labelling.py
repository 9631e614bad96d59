import re
from dataclasses import replace

import pytest
from benchmarks.servers import wait_for, zipped
from playwright.sync_api import expect

VALVE = [(100, 100), (200, 100), (150, 150), (150, 200), (150, 260)]


def parts(label):
    return {
        p["name"]: (pytest.approx((p["x"], p["y"]), abs=1.5), p["visibility"])
        for p in label["parts"]
    }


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


@pytest.mark.parametrize(("choice", "kept"), [("Load theirs", 0), ("Overwrite with mine", 1)])
def test_two_tabs_never_overwrite_each_other_silently(new_tab, blank, choice, kept):
    first, second = new_tab().visit("datasets", blank, "label"), new_tab()
    with second.page.expect_response(lambda reply: reply.url.rpartition("photos/")[2].isdigit()):
        second.visit("datasets", blank, "label")
    first.click(*VALVE[0])
    theirs = first.stored(blank)
    second.click(*VALVE[1])
    second.sees("Changed elsewhere", "dialog")
    assert first.stored(blank) == theirs
    second.button(choice).click()
    assert parts(second.stored(blank)[0]) == {"inlet": (VALVE[kept], "visible")}
    shown = second.page.locator(".surface .part").bounding_box()
    assert shown["x"] == pytest.approx(second.on_screen(*VALVE[kept])[0], abs=10)


def test_changes_outlast_an_outage(tab, blank):
    tab.visit("datasets", blank, "label").on_screen(0, 0)
    tab.page.context.set_offline(True)
    tab.click(*VALVE[0])
    tab.click(*VALVE[1])
    tab.sees("Not saved", ".saving")
    tab.page.context.set_offline(False)
    assert list(parts(tab.stored(blank)[0])) == ["inlet", "outlet"]


def test_labels_follow_their_classes_and_go_only_with_consent(tab, blank):
    page = tab.visit("datasets", blank, "label").page
    tab.click(*VALVE[0])
    tab.click(*VALVE[1])
    tab.button("Edit classes").click()
    page.get_by_label("Name of class 1").fill("tap")
    page.get_by_label("Part 2 of class 1").fill("spout")
    tab.button("Remove part 1").click()
    tab.button("Save").click()
    tab.sees("This would delete labels: 1 of part 'inlet'", "dialog")
    assert len(tab.stored(blank)[0]["parts"]) == 2
    page.get_by_label("Delete those labels").check()
    tab.button("Save").click()
    tab.sees("spout", ".objects")
    [label] = tab.stored(blank)
    assert (label["class"], parts(label)) == ("tap", {"spout": (VALVE[1], "visible")})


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
