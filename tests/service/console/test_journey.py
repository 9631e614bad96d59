"""From a folder of photos to an endpoint, by clicks and keys alone."""

import json
import os
import re
import subprocess

import numpy as np
import pytest
from playwright.sync_api import expect
from tests.service.console.labelling import put_labels

from partwise.data.demo import DEMO_CLASSES


def places(label):
    return [(part["x"], part["y"]) for part in label["parts"]]


@pytest.mark.long
@pytest.mark.parametrize("browser", ["chromium", "firefox"], indirect=True)
def test_from_photos_to_an_endpoint(new_tab, server, scenes, name, tmp_path):
    *scenes, valve_photo = scenes
    tab, key = new_tab(key=None).visit(), server.client.headers["Authorization"].split()[1]
    page = tab.page
    for attempt in ("wrong", key):
        page.get_by_label("API key").fill(attempt)
        tab.press("Enter")
        tab.sees("Choose files" if attempt == key else "The key is wrong")

    # Photos keep the order of their numbers, in whatever order they are picked.
    for scene in scenes:
        (tmp_path / scene.name).write_bytes(scene.read())
    tab.choose_files("Choose files", sorted(tmp_path.glob("*.jpg")))
    page.get_by_label("Name").fill(name)
    tab.press("Enter")
    tab.button("Name classes and parts").click()
    for word in ("valve", "inlet", "outlet", "body", "bonnet", "wheel"):
        page.keyboard.type(word)
        tab.press("Enter")
    tab.press("Enter")

    for scene in scenes[:1]:
        tab.sees(scene.name, ".toolbar")
        for part, xy in zip(
            ("inlet", "outlet", "body", "bonnet", "wheel"), scene.labels[0].parts_xy, strict=True
        ):
            tab.sees(part, ".guide h2")
            tab.click(*xy)
        tab.press("Enter")
    np.testing.assert_allclose(places(tab.stored(name)[0]), scenes[0].labels[0].parts_xy, atol=1.5)

    tab.wait_for_assistant(name)
    tab.sees("Proposing from 1 labelled photo")
    tab.sees("Model-labelled", ".guide")
    assert tab.stored(name, 1) is None
    tab.press("Enter")
    truth = scenes[1].labels[0].parts_xy
    np.testing.assert_allclose(places(tab.stored(name, 1)[0]), truth, atol=15)
    queue = server.client.get(f"/v1/datasets/{name}/assist/queue").json()["items"]
    tab.sees(queue[0]["name"], ".toolbar")
    tab.sees("Model-labelled", ".guide")
    tab.press("x")
    tab.sees("inlet", ".guide h2")
    assert server.client.get(f"/v1/datasets/{name}").json()["labelled_images"] == 2
    for index in 2, 3:
        marked = zip(DEMO_CLASSES[0].parts, scenes[index].labels[0].parts_xy, strict=True)
        put_labels(tab, name, [dict(marked)], index)

    page.get_by_role("link", name="Train").first.click()
    tab.button("Train").click()
    tab.button("Cancel").click()
    tab.sees("No version was made")
    tab.button("Train").click()
    expect(page.get_by_role("progressbar", name="Training")).to_be_visible()
    expect(page).to_have_url(re.compile(f"models/{name}/report/1"), timeout=600_000)
    for words in ("on 4 photos", "Label about 16 more", "Error per part", "Threshold", "off by"):
        tab.sees(words)
    expect(page.locator(".gallery img[src]").first).to_be_attached()

    page.get_by_role("link", name="Try it").click()
    tab.sees("Drop a photo here")
    tab.drop(".trying", "notes.txt", b"not a photo")
    expect(page.get_by_role("alert")).to_be_visible()
    tab.drop(".trying", "photo.jpg", valve_photo.read())
    expect(page.locator(".found")).to_have_count(1)
    expect(page.locator(".found .part")).to_have_count(5)
    for layer, mark in (("Heat maps", "canvas.heat"), ("Groups", ".group"), ("Parts", ".part")):
        tab.button(layer).click()
        expect(page.locator(mark).first).to_be_visible()
        expect(page.locator(".found")).to_have_count(0)
    tab.button("Objects").click()
    page.get_by_label("Threshold").fill("1")
    tab.sees("Nothing reaches the threshold")
    tab.sees("min_confidence=1", "pre")
    tab.button("Reset").click()

    tab.button("Copy the lines").click()
    tab.sees("Copied")
    line = page.evaluate("navigator.clipboard.readText()")
    assert key not in line
    (tmp_path / "photo.jpg").write_bytes(valve_photo.read())
    environment = os.environ | {"PARTWISE_API_KEY": key, "no_proxy": "*"}
    reply = subprocess.check_output(line, shell=True, cwd=tmp_path, env=environment)
    [found] = json.loads(reply)["objects"]
    np.testing.assert_allclose(places(found), valve_photo.labels[0].parts_xy, atol=15)
    tab.button("Python").click()
    compile(page.locator("pre").inner_text(), "snippet", "exec")

    tab.button("Use the camera").click()
    expect(page.locator(".picture img")).to_have_js_property("naturalWidth", 1280)
    tab.button("Stop the camera").click()
    expect(tab.button("Use the camera")).to_be_visible()
