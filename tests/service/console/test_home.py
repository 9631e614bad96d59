"""The first page: importing, uploading a bundle, its menus, and the API's reference."""

import io
import json
import re
import zipfile

import pytest
from benchmarks.servers import wait_for
from PIL import ExifTags, Image
from playwright.sync_api import expect

RAW = re.compile(r"Field required|'\w+': |GET /|/v1/|/docs|curl")


def archive(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as target:
        for path, content in files.items():
            target.writestr(path, content)
    return {"name": "set.zip", "mimeType": "application/zip", "buffer": buffer.getvalue()}


def test_a_bundle_is_uploaded_as_a_model_or_as_its_next_version(tab, name, quick_bundles, tmp_path):
    (bundle := tmp_path / f"{name}-3.safetensors").write_bytes(quick_bundles[0][:-9])
    tab.visit().choose_files("Upload a bundle", bundle)
    tab.button("Upload").click()
    tab.sees("bundle", "dialog [role=alert]")
    tab.button("Cancel").click()

    bundle.write_bytes(quick_bundles[0])
    tab.choose_files("Upload a bundle", bundle)
    tab.button("Upload").click()
    tab.sees("Version 1", "h1 >> nth=0")
    tab.visit("models", name, "versions").sees("Versions", "h1 >> nth=0")
    tab.choose_files("Upload a bundle", bundle)
    tab.sees("gets a new version", "dialog")
    tab.button("Upload").click()
    tab.sees("Version 2", "h1 >> nth=0")
    stored = tab.server.client.get(f"/v1/models/{name}/versions/2/bundle")
    assert stored.content == quick_bundles[0]

    tab.visit().sees("Choose files")
    tab.drop_from_disk(bundle)
    expect(tab.page.get_by_label("Model name")).to_have_value(f"{name} 2")


@pytest.mark.parametrize("size", [(1280, 800), (375, 500)])
def test_every_menu_opens_within_the_window(tab, name, size):
    for number in range(13):
        tab.server.client.post("/v1/datasets", data={"name": f"{name} {number}"})
    page = tab.visit().page
    page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
    for number in (12, 3, 0):
        for edge in ("start", "end"):
            opener = tab.button(f"Actions for dataset {name} {number}")
            opener.evaluate("(button, block) => button.scrollIntoView({ block })", edge)
            opener.click()
            box = page.locator(".menu:popover-open").bounding_box()
            assert 0 <= box["x"] <= size[0] - box["width"]
            assert 0 <= box["y"] <= size[1] - box["height"]
            tab.press("Escape")
    for number in range(13):
        tab.server.client.delete(f"/v1/datasets/{name} {number}")


def test_an_import_stays_in_view_and_its_remarks_can_be_read_again(tab, name, quick_zip):
    with zipfile.ZipFile(io.BytesIO(quick_zip)) as source:
        files = {path: source.read(path) for path in source.namelist()}
    page, held = tab.visit().page, []
    page.route("**/v1/datasets", lambda route: held.append(route))
    tab.choose_files("Choose files", archive(files | {"notes.docx": b"x"}))
    page.get_by_label("Name").fill(name)
    with page.expect_request("**/v1/datasets"):
        tab.press("Enter")
    for _ in range(3):
        tab.press("Escape")
        expect(page.get_by_role("dialog", name="New dataset")).to_be_visible()
    held[0].continue_()

    def read_remarks():
        tab.sees("notes.docx", "dialog .lines")
        tab.button("Close").click()

    read_remarks()
    page.get_by_role("link", name="Train").first.click()
    page.get_by_role("button", name="from the import").click()
    read_remarks()
    tab.visit().button(f"Actions for dataset {name}").click()
    tab.button("Remarks from the import").click()
    read_remarks()


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize(("answer", "classes"), [("true", ["cats", "dogs"]), ("false", [])])
def test_folders_are_classes_only_if_the_user_says_so(
    tab, name, scenes, tmp_path, zipped, answer, classes
):
    files = {"cats/1.jpg": scenes[0].read(), "dogs/2.jpg": scenes[1].read()}
    page, address = tab.visit().page, f"/v1/datasets/{name}"
    if zipped:
        tab.choose_files("Choose files", archive(files))
    else:
        zipfile.ZipFile(io.BytesIO(archive(files)["buffer"])).extractall(tmp_path / name)
        tab.sees("Choose files")
        tab.drop_from_disk(tmp_path / name)
    page.get_by_role("textbox", name="Name").fill(name)
    tab.press("Enter")
    tab.sees("cats, dogs", "dialog")
    tab.button("Create").click()
    assert tab.server.client.get(address).status_code == 404
    page.get_by_label("Are these folders classes?").select_option(answer)
    tab.button("Create").click()
    wait_for(lambda: tab.server.client.get(address).json().get("images") == 2)
    dataset = tab.server.client.get(address).json()
    assert [kind["name"] for kind in dataset["classes"]] == classes
    assert (dataset["images"], dataset["labelled_images"]) == (2, len(classes))


def test_the_console_asks_which_pixels_the_labels_of_a_turned_photo_refer_to(tab, name):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    Image.new("RGB", (100, 80)).save(photo := io.BytesIO(), "JPEG", exif=exif)
    labels = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 100, "height": 80}],
        "categories": [{"id": 1, "name": "mug"}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [10, 20, 30, 40]}],
    }
    files = {"a.jpg": photo.getvalue(), "labels.json": json.dumps(labels)}
    tab.visit().choose_files("Choose files", archive(files))
    tab.page.get_by_role("textbox", name="Name").fill(name)
    tab.press("Enter")
    tab.sees("Set what the labels refer to, above.", "dialog [role=alert]")
    tab.page.get_by_label("The labels refer to").select_option("stored")
    tab.button("Create").click()
    [stored] = wait_for(
        lambda: tab.server.client.get(f"/v1/datasets/{name}/photos").json().get("items")
    )
    assert list(stored["labels"][0]["box"].values()) == [20, 10, 40, 30]


def test_refusals_are_worded_for_people(tab, blank, scenes, quick_bundles):
    page = tab.page

    def refuses(field, button):
        for name, words in (("  ", "name"), ("a/b", "slash"), (".a", "dot")):
            page.get_by_role("textbox", name=field).fill(name)
            tab.button(button).click()
            expect(page.get_by_role("alert")).to_contain_text(words)
            expect(page.get_by_role("alert")).not_to_contain_text(RAW)

    for button, file_name, content, action in [
        ("Choose files", "a.jpg", scenes[0].read(), "Create"),
        ("Upload a bundle", "a.safetensors", quick_bundles[0], "Upload"),
    ]:
        tab.visit().choose_files(button, {"name": file_name, "mimeType": "", "buffer": content})
        refuses("name", action)
        tab.button("Cancel").click()
    tab.visit("datasets", blank, "train")
    refuses("Model name", "Train")

    tab.visit().button(f"Actions for dataset {blank}").click()
    tab.server.client.delete(f"/v1/datasets/{blank}")
    tab.button("Export as COCO").click()
    expect(page.locator(".toast.bad")).to_have_text(f"There is no dataset '{blank}'.")
    for steps in (("datasets", blank, "train"), ("models", "gone", "try")):
        expect(tab.visit(*steps).page.locator(".empty p")).to_have_text(
            f"There is no {steps[0][:-1]} '{steps[1]}'."
        )


def test_the_apis_reference_works_with_no_internet_and_no_key(new_tab, server):
    page, outside = new_tab(key=None).page, []

    def refuse(route):
        outside.append(route.request.url)
        route.abort()

    page.route(lambda url: not url.startswith(server.url), refuse)
    page.goto(f"{server.url}/docs")
    page.get_by_role("link", name="/health", exact=True).click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table tbody .response-col_status")).to_have_text("200")
    expect(page.locator(".opblock").first).to_have_css("border-top-style", "solid")
    assert outside == []
