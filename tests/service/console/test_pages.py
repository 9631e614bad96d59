import re
import zipfile
from dataclasses import replace
from itertools import combinations

import pytest
from benchmarks.servers import QUICK, quick_dataset, wait_for_job, zipped
from PIL import Image
from playwright.sync_api import expect

from partwise.data import Dataset, export_dataset
from partwise.data.dataset import ObjectClass
from partwise.data.demo import DEMO_CLASSES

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
    page.get_by_text("More options").click()
    page.get_by_role("combobox", name=re.compile("^Kind")).select_option("hough_forest")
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
    tab.drop_from_disk(folder.parent)
    expect(page.get_by_label("Name")).to_have_value(name)
    tab.button("Create").click()
    tab.button("Name classes and parts").click()
    page.keyboard.type("crate")
    tab.press("Enter", "Enter")
    tab.sees("Drag a box around the crate", ".guide")

    # It shows reduced until it is zoomed, and labels are in the photo's own pixels either way.
    tab.drag((500, 250), (1000, 500))
    [label] = tab.stored(name)
    assert list(label["box"].values()) == pytest.approx([750, 375, 750, 375], abs=8)
    tab.press(*"++++")
    expect(page.locator(".picture img")).to_have_js_property("naturalWidth", 3000)


@pytest.mark.parametrize("format", ["coco", "yolo"])
def test_a_dropped_export_keeps_its_labels_and_splits(tab, name, scenes, tmp_path, format):
    photos = replace(scenes[0], name="é 1.jpg"), replace(scenes[1], split="test")
    export_dataset(Dataset(DEMO_CLASSES[:1], photos), format, tmp_path / "export.zip")
    with zipfile.ZipFile(tmp_path / "export.zip") as archive:
        archive.extractall(tmp_path / name)
    tab.visit().sees("Choose files")
    tab.drop_from_disk(tmp_path / name)
    tab.button("Create").click()
    tab.sees("valve", ".objects")
    stored = tab.server.client.get(f"/v1/datasets/{name}/photos").json()["items"]
    assert {(x["name"].split("/")[-1], x["split"], len(x["labels"])) for x in stored} == {
        (photo.name, photo.split, 1) for photo in photos
    }
    tab.page.get_by_role("link", name="Train").first.click()
    tab.sees("1 photo is in the test split")


def test_a_file_that_holds_no_labels_need_not_keep_photos_out(tab, name, scenes, tmp_path):
    (folder := tmp_path / name).mkdir()
    (folder / "a.jpg").write_bytes(scenes[0].read())
    (folder / "camera.json").write_text('{"exposure": 3}')
    tab.visit().sees("Choose files")
    tab.drop_from_disk(folder)
    tab.button("Create").click()
    tab.sees("Found no labelled photos", "dialog [role=alert]")
    tab.page.get_by_label("Import the labels in camera.json").uncheck()
    tab.button("Create").click()
    tab.sees("a.jpg", ".toolbar")


@pytest.mark.parametrize("x", [4, 320, 630])
def test_the_names_of_close_parts_are_apart_and_in_view(tab, blank, x):
    address = f"/v1/datasets/{blank}/photos"
    photo = tab.server.client.get(address).json()["items"][0]
    parts = [
        {"name": part, "x": x + 6 * (n % 2), "y": 200 + 4 * n}
        for n, part in enumerate(DEMO_CLASSES[0].parts)
    ]
    labels = {"revision": photo["revision"], "labels": [{"class": "valve", "parts": parts}]}
    tab.server.client.put(f"{address}/{photo['id']}/labels", json=labels).raise_for_status()
    names = tab.visit("datasets", blank, "label", photo["id"]).page.locator(".marks .name text")
    expect(names).to_have_count(len(parts))
    expect(tab.page.locator(".picture img")).to_be_visible()
    view = tab.page.locator(".surface").bounding_box()
    boxes = names.evaluate_all(
        "all => all.map(x => x.getBBox()).map(b => [b.x, b.y, b.x + b.width, b.y + b.height])"
    )
    assert all(left >= 0 and right <= view["width"] for left, _, right, _ in boxes)
    for a, b in combinations(boxes, 2):
        assert min(min(a[n + 2], b[n + 2]) - max(a[n], b[n]) for n in (0, 1)) < 2
