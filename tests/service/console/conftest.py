"""Real browsers on a real server. Any script error or breach of the policy fails a test."""

from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from urllib.parse import quote

import pytest
from benchmarks.browser import CHROMIUM, FIREFOX, chromium, firefox
from benchmarks.servers import launcher, wait_for
from playwright.sync_api import expect, sync_playwright
from tests.small.recipes import shrink_recipes_of_new_processes

from partwise.data.demo import DEMO_CLASSES, demo_scene

KEY = "console-5be1c7"
WAIT_MS = 120_000


@pytest.fixture(scope="package")
def browsers():
    """`browsers("firefox")` starts it when first asked, or skips the test."""
    expect.set_options(timeout=WAIT_MS)
    known = {"chromium": (CHROMIUM, chromium), "firefox": (FIREFOX, firefox)}
    with sync_playwright() as playwright, ExitStack() as stack:

        @cache
        def browser(name):
            program, start = known[name]
            if not program:
                pytest.skip(f"needs {name.title()}, which .ci/browser installs")
            return stack.enter_context(start(playwright))

        yield browser


@pytest.fixture
def browser(browsers, request):
    """Chromium, unless the test names others by indirect parametrisation."""
    return browsers(getattr(request, "param", "chromium"))


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    """With a key, so that a request that forgets it fails."""
    with launcher(tmp_path_factory.mktemp("console")) as launch:
        with pytest.MonkeyPatch.context() as monkeypatch:
            shrink_recipes_of_new_processes(monkeypatch)
            server = launch("serve", api_key=KEY)
        yield server


class Tab:
    """A page, with what a user does on it."""

    def __init__(self, page, server):
        self.page, self.server = page, server

    def visit(self, *steps):
        self.page.goto(f"{self.server.url}/#/" + "/".join(quote(str(s), safe="") for s in steps))
        return self

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True).first

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def sees(self, text, within="body"):
        expect(self.page.locator(within)).to_contain_text(text)

    def choose_files(self, button, files):
        with self.page.expect_file_chooser() as chooser:
            self.button(button).click()
        chooser.value.set_files(files)

    def drop(self, selector, name, content):
        transfer = self.page.evaluate_handle(
            """([name, bytes]) => {
                const transfer = new DataTransfer();
                transfer.items.add(new File([new Uint8Array(bytes)], name));
                return transfer;
            }""",
            [name, list(content)],
        )
        self.page.dispatch_event(selector, "drop", {"dataTransfer": transfer})

    def drop_from_disk(self, *paths):
        """As the desktop does it, so that folders can be dropped too."""
        browser = self.page.context.new_cdp_session(self.page)
        data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
        for step in ("dragEnter", "dragOver", "drop"):
            browser.send(
                "Input.dispatchDragEvent", {"type": step, "x": 400, "y": 300, "data": data}
            )

    def on_screen(self, x, y):
        image = self.page.locator(".picture img")
        box = image.bounding_box()
        scale = box["width"] / image.evaluate("image => image.naturalWidth")
        return box["x"] + scale * x, box["y"] + scale * y

    def click(self, x, y):
        """In the photo's own pixels."""
        self.page.mouse.click(*self.on_screen(x, y))

    def drag(self, start, end):
        start, end = self.on_screen(*start), self.on_screen(*end)
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=3)
        self.page.mouse.up()

    def stored(self, dataset, index=0):
        """A photo's labels as the service has them, once the page says that they are saved."""
        expect(self.page.locator(".saving")).to_have_attribute("data-status", "saved")
        photos = self.server.client.get(f"/v1/datasets/{quote(dataset)}/photos").json()["items"]
        return photos[index]["labels"]

    def wait_for_assistant(self, dataset):
        address = f"/v1/datasets/{dataset}/assist"
        wait_for(lambda: self.server.client.get(address).json()["up_to_date"], 600, every_s=0.25)


@pytest.fixture
def new_tab(browser, server):
    """`new_tab(key=None)` has not been given the key."""
    contexts, faults = [], []

    def note(message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            faults.append(message.text)

    def new_tab(key=KEY):
        contexts.append(browser.new_context(viewport={"width": 1280, "height": 800}))
        if browser.browser_type.name == "chromium":  # Firefox has preferences for these
            contexts[-1].grant_permissions(["clipboard-read", "clipboard-write"])
        page = contexts[-1].new_page()
        page.set_default_timeout(WAIT_MS)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", note)
        if key:
            page.add_init_script(f"sessionStorage.setItem('partwise-key', '{key}')")
        return Tab(page, server)

    yield new_tab
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def tab(new_tab):
    return new_tab()


@pytest.fixture(scope="package")
def scenes():
    """Photos of one valve each, in plain view and so alike that one teaches it."""
    easy = {"objects": 1, "classes": ["valve"], "cover": 0, "max_turn_deg": 15}
    return [replace(demo_scene(n, **easy), name=f"valve{n}.jpg") for n in range(6, 13)]


@pytest.fixture
def blank(server, scenes, name, tab):
    """The name of a dataset of two unlabelled photos, with the demo's classes.

    The tab's assistant is refused, or each test's first label would start a training.
    """
    refusal = {"code": "too_few_examples", "detail": "No proposals."}
    tab.page.context.route("**/assist", lambda route: route.fulfill(status=422, json=refusal))
    client, address = server.client, f"/v1/datasets/{name}"
    classes = [{"name": kind.name, "parts": kind.parts} for kind in DEMO_CLASSES]
    client.post("/v1/datasets", data={"name": name})
    client.put(f"{address}/classes", json={"classes": classes, "revision": 1})
    for scene in scenes[:2]:
        client.post(f"{address}/photos", files={"image": (scene.name, scene.read())})
    return name
