from dataclasses import replace

import pytest
from benchmarks.servers import QUICK, quick_dataset, wait_for_job, zipped
from PIL import Image
from playwright.sync_api import expect

from partwise.data import Dataset
from partwise.data.dataset import ObjectClass

MARKUP = "<img src=x onerror=alert(1)> 'é\" #?%41 $(x)"


def test_the_files_need_no_key_and_come_with_the_policy(make_client):
    client, no_key = make_client(api_key="secret-1"), {"Authorization": ""}
    for path, kind in (("/", "html"), ("/console/main.js", "javascript")):
        reply = client.get(path, headers=no_key)
        assert kind in reply.headers["content-type"]
        assert "default-src 'none'" in reply.headers["content-security-policy"]
        assert "unsafe" not in reply.headers["content-security-policy"]
    for path in ("/console/missing.js", "/console/%2e%2e/routes.py", "/console/lib"):
        assert client.get(path, headers=no_key).status_code == 404


def test_a_dropped_zip_becomes_a_dataset_whose_names_stay_text(tab, scenes, server):
    kind = ObjectClass(MARKUP, ("__proto__", "<b>", "constructor", "d", "e"))
    photo = replace(
        scenes[0], name="<u>.jpg", labels=(replace(scenes[0].labels[0], class_name=MARKUP),)
    )
    page = tab.visit().page
    tab.sees("Choose files")
    tab.drop(".whole", "broken.zip", b"not a zip")
    tab.button("Create").click()
    tab.sees("zip", "dialog [role=alert]")
    tab.button("Cancel").click()
    tab.drop(".whole", "export.zip", zipped(Dataset((kind,), (photo,))))
    page.get_by_label("Name").fill(MARKUP)
    tab.press("Enter")
    for within in ("#bar", ".objects", ".surface"):
        tab.sees(MARKUP, within)
    tab.sees("__proto__", ".objects")

    page.get_by_role("link", name="Train").first.click()
    tab.button("Train").click()
    tab.sees(f"Class '{MARKUP}' is labelled in 1 of the photos", "[role=alert]")

    tab.visit().button(f"Actions for dataset {MARKUP}").click()
    with page.expect_download() as download:
        tab.button("Export as COCO").click()
    assert download.value.path().read_bytes().startswith(b"PK")
    tab.button(f"Actions for dataset {MARKUP}").click()
    tab.button("Delete").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_text(MARKUP)).to_have_count(0)
    assert MARKUP not in [
        each["name"] for each in server.client.get("/v1/datasets").json()["items"]
    ]


def test_adding_photos_lists_what_was_left_out(tab, blank, scenes, tmp_path):
    files = {"new.jpg": scenes[2].read(), "broken.jpg": b"x", "labels.json": b"{}"}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    tab.visit("datasets", blank, "label").choose_files("Add photos", [tmp_path / n for n in files])
    for words in ("broken.jpg", "labels.json"):
        tab.sees(words, "dialog:has(.lines)")
    tab.button("Close").click()
    expect(tab.page.locator(".photo")).to_have_count(3)


def test_versions_are_compared_and_pinned(tab, server, name, quick_zip, quick_bundles):
    client = server.client
    client.post("/v1/datasets", data={"name": name}, files={"file": quick_zip})
    wait_for_job(
        client, client.post("/v1/models", json={"name": name, "dataset": name, **QUICK}).json()
    )
    client.post(f"/v1/models/{name}/versions", files={"file": quick_bundles[1]})
    page = tab.visit("models", name, "versions").page
    expect(page.get_by_role("row", name="Option basis colour gradients")).to_be_visible()
    tab.button("Pin version 1").click()
    tab.sees("serves version 1")
    assert client.get(f"/v1/models/{name}").json()["version"] == 1

    tab.visit("models", name, "report", 2).sees("Uploaded")
    tab.visit("models", name, "try").sees("/classify", "pre")
    tab.drop(".trying", "photo.jpg", quick_dataset().photos[1].read())
    tab.sees("pliers", ".panel .field:first-child")


def test_a_wrong_address_or_a_silent_service_is_explained(tab):
    tab.visit("models", "nothing", "report").sees("There is no model 'nothing'")
    tab.visit("elsewhere").sees("There is no such page")
    tab.page.context.set_offline(True)
    tab.visit().sees("The service doesn't answer")
    tab.page.context.set_offline(False)
    tab.button("Try again").click()
    tab.sees("Choose files")


def test_a_dropped_folder_of_large_tiffs_is_labelled_by_boxes(tab, name, tmp_path):
    (folder := tmp_path / name / "inner").mkdir(parents=True)
    (folder / ".DS_Store").write_bytes(b"x")
    Image.new("RGB", (3000, 2000), "teal").save(folder / "large.tif", compression="tiff_lzw")
    page = tab.visit().page
    tab.sees("Choose files")
    browser = page.context.new_cdp_session(page)
    dragged = {"items": [], "files": [str(folder.parent)], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        browser.send("Input.dispatchDragEvent", {"type": step, "x": 400, "y": 300, "data": dragged})
    expect(page.get_by_label("Name")).to_have_value(name)
    tab.button("Create").click()
    tab.button("Name classes and parts").click()
    page.keyboard.type("crate")
    tab.press("Enter", "Enter")
    tab.sees("Drag a box around the crate", ".guide")

    # It shows reduced until it is zoomed, and labels are in the photo's own pixels either way.
    tab.drag((512, 256), (1024, 512))
    [label] = tab.stored(name)
    assert list(label["box"].values()) == pytest.approx([750, 375, 750, 375], abs=8)
    tab.press(*"++++")
    expect(page.locator(".picture img")).to_have_js_property("naturalWidth", 3000)
