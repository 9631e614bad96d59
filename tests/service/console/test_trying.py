"""The Try page."""

import io
import re

import numpy as np
import pytest
from PIL import ExifTags, Image
from playwright.sync_api import expect


@pytest.fixture(scope="module")
def valves(server, valve_bundle):
    """The name of a model with two versions."""
    for _ in range(2):
        server.client.post("/v1/models/tried/versions", files={"file": valve_bundle})
    return "tried"


@pytest.fixture
def trying(tab, valves):
    tab.visit("models", valves, "try").sees("Drop a photo here")
    return tab


def test_the_drawing_lies_on_the_photo_however_its_file_is_turned(trying, valve_photo):
    page, upright = trying.page, Image.open(io.BytesIO(valve_photo.read()))
    wanted = np.asarray(upright.convert("RGB").resize((32, 24), Image.BOX), float)
    for format, orientation, turn in [
        ("WEBP", 6, Image.ROTATE_90),
        ("WEBP", 3, Image.ROTATE_180),
        ("PNG", 8, Image.ROTATE_270),
        ("JPEG", 2, Image.FLIP_LEFT_RIGHT),
        ("TIFF", 3, Image.ROTATE_180),
    ]:
        (exif := Image.Exif())[ExifTags.Base.Orientation] = orientation
        upright.transpose(turn).save(file := io.BytesIO(), format, exif=exif)
        before = page.evaluate("document.querySelector('.picture img')?.src ?? ''")
        trying.choose_files(
            "Choose a photo", {"name": "a", "mimeType": "", "buffer": file.getvalue()}
        )
        expect(page.locator(".picture img")).not_to_have_attribute("src", before)
        shown = Image.open(io.BytesIO(page.locator(".picture img").screenshot()))
        small = np.asarray(shown.convert("RGB").resize((32, 24), Image.BOX), float)
        assert np.corrcoef(small.ravel(), wanted.ravel())[0, 1] > 0.8, (format, orientation)
        mark = page.locator(".found .part").first.bounding_box()
        middle = mark["x"] + mark["width"] / 2, mark["y"] + mark["height"] / 2
        assert middle == pytest.approx(trying.on_screen(*valve_photo.labels[0].parts_xy[0]), abs=15)


def test_no_result_stays_under_an_error(trying, valve_photo):
    page = trying.page
    for offline, content in ((False, b"not a photo"), (True, valve_photo.read())):
        trying.drop(".trying", "photo.jpg", valve_photo.read())
        expect(page.locator(".found")).to_have_count(1)
        expect(page.get_by_role("alert")).to_have_count(0)
        page.context.set_offline(offline)
        trying.drop(".trying", "next.jpg", content)
        expect(page.get_by_role("alert")).to_be_visible()
        expect(page.locator(".found, .picture img, details.object")).to_have_count(0)


def test_the_tabs_keep_the_version_that_is_being_read(tab, valves):
    page = tab.visit("models", valves, "report", 1).page
    page.get_by_role("link", name="Try", exact=True).click()
    tab.sees("detect?version=1", "pre")
    tab.sees("Version 1", "h1")
    page.get_by_role("link", name="Report").click()
    tab.sees("Version 1", ".heading h1")


def test_truncation_visibility_and_the_3d_poses_confidence_are_shown(trying, valve_photo):
    def crowded(route):
        reply = route.fetch().json()
        pose = {"translation_mm": [1, 2, 300], "confidence": 0.83, "error_mm": 2.5}
        best = reply["objects"][0] | {"visible_share": 0.62, "pose_3d": pose}
        route.fulfill(json=reply | {"truncated": True, "objects": [best]})

    trying.drop(".trying", "photo.jpg", valve_photo.read())
    trying.sees("1 object", ".panel")
    expect(trying.page.locator(".panel .notice")).to_have_count(0)
    trying.page.route("**/detect?*", crowded)
    trying.drop(".trying", "photo.jpg", valve_photo.read())
    for words in ("more objects than", "62% of it is visible", "300 mm · ± 2.5 mm · 83% sure"):
        trying.sees(words, ".panel")


def test_a_turned_box_is_drawn_at_its_angle(trying, valve_photo):
    def turned(route):
        reply = route.fetch().json()
        box = {"centre_x": 300, "centre_y": 200, "width": 160, "height": 40, "angle_deg": -90}
        route.fulfill(json=reply | {"objects": [reply["objects"][0] | {"turned_box": box}]})

    trying.page.route("**/detect?*", turned)
    trying.drop(".trying", "photo.jpg", valve_photo.read())
    trying.sees("160.0 × 40.0 px", ".panel")
    x, y, width, height = trying.page.locator(".turned .outline").bounding_box().values()
    wanted = *trying.on_screen(280, 120), *trying.on_screen(320, 280)
    assert (x, y, x + width, y + height) == pytest.approx(wanted, abs=5)


def test_a_preview_is_upright_and_no_larger_than_asked(client, refused):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    Image.new("RGB", (200, 100)).save(file := io.BytesIO(), "WEBP", exif=exif)
    reply = client.post("/v1/preview?max_side=50", files={"image": file.getvalue()})
    assert Image.open(io.BytesIO(reply.content)).size == (25, 50)
    refused(client.post("/v1/preview", content=b"text"), 422, "bad_image")


def test_a_region_and_a_calibration_reach_the_request(trying, valve_photo, name):
    page, (x, y) = trying.page, valve_photo.labels[0].parts_xy[0]
    photo = {"name": "a.jpg", "mimeType": "", "buffer": valve_photo.read()}
    trying.choose_files("Choose a photo", photo)
    expect(page.locator(".found")).to_have_count(1)
    trying.button("Calibrate").click()
    dialog, pairs = page.get_by_role("dialog"), b"0,0,0,0\n400,0,4,0\n400,400,4,4\n0,400,0,4"
    dialog.get_by_label(re.compile("^Name")).fill(name)
    dialog.get_by_label(re.compile("^Photo")).set_input_files(photo)
    dialog.get_by_label(re.compile("^Pairs")).set_input_files(photo | {"buffer": pairs})
    dialog.get_by_role("button", name="Calibrate").click()
    trying.sees("Four points can't show its error")
    trying.sees("inlet: ", ".object")
    shown = re.search(r"inlet: ([\d.]+), ([\d.]+) mm", page.locator(".object").text_content())
    assert [*map(float, shown.groups())] == pytest.approx([x / 100, y / 100], abs=0.15)

    trying.button("Draw a region").click()
    page.mouse.move(*trying.on_screen(5, 5))
    page.mouse.down()
    page.mouse.move(*trying.on_screen(45, 35), steps=3)
    page.mouse.up()
    expect(page.locator(".found")).to_have_count(0)
    expect(page.locator("pre")).to_contain_text(re.compile(rf"region=[\d%C]+&calibration={name}"))
    trying.button("Whole photo").click()
    expect(page.locator(".found")).to_have_count(1)
