"""Measures the console: its proposals, its label review, and moving between photos.

    python -m benchmarks.assist proposals LABELS.json [--retrain-at 5 8 12 16]
    python -m benchmarks.assist review LABELS.json [--trials 2]
    python -m benchmarks.assist browsing LABELS.json

Each runs a real server on SQLite, and takes the first 20 photos of the labelled set.
"""

import argparse
import random
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import httpx
import numpy as np
from benchmarks.browser import chromium
from benchmarks.servers import Process, launcher, wait_for, zipped
from playwright.sync_api import sync_playwright

import partwise
from partwise.data import Dataset

PHOTOS = 20
NEAR = 0.03  # of the longer side of the true box
BROWSED_PHOTOS, LABELLED_PHOTOS, MOVES = 2000, 1500, 30

# From the key's press to the end of the first frame that shows the next photo, in milliseconds.
_TIME_A_MOVE = """async (key) => {
    const picture = document.querySelector(".picture");
    const [before, start] = [picture.firstChild, performance.now()];
    await new Promise((done) => {
        new MutationObserver((_, observer) => {
            if (!picture.firstChild || picture.firstChild === before) return;
            observer.disconnect();
            requestAnimationFrame(() => setTimeout(done));
        }).observe(picture, { childList: true });
        document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
    });
    return performance.now() - start;
}"""

Json = dict[str, Any]


class Labeller:
    """A dataset on the server, whose true labels are at hand."""

    def __init__(self, client: httpx.Client, dataset: Dataset) -> None:
        self.client, self.address = client, "/v1/datasets/set"
        files = {"file": zipped(dataset)}
        client.post("/v1/datasets", data={"name": "set"}, files=files).raise_for_status()
        self.photos: list[Json] = self.get("/photos")["items"]

    def get(self, path: str) -> Json:
        return self.client.get(self.address + path).raise_for_status().json()

    def label(self, photo: Json, labels: list[Json] | None) -> None:
        change = {"labels": labels, "revision": photo["revision"]}
        reply = self.client.put(f"{self.address}/photos/{photo['id']}/labels", json=change)
        photo["revision"] = reply.raise_for_status().json()["revision"]

    def train(self) -> None:
        self.client.post(f"{self.address}/assist").raise_for_status()
        wait_for(lambda: self.get("/assist")["job"]["finished_at"], 900, every_s=0.25)
        assert self.get("/assist")["up_to_date"], self.get("/assist")


def proposals(server: Process, dataset: Dataset, retrain_at: list[int]) -> None:
    """Label in the set's order. A true part with no proposal counts as a miss."""
    user, errors = Labeller(server.client, dataset), []
    for photo in user.photos:
        user.label(photo, None)
    for done, photo in enumerate(user.photos):
        if done in retrain_at:
            user.train()
        if done >= 5:
            proposed = user.get(f"/assist/proposals/{photo['id']}")["labels"]
            own = [error for label in photo["labels"] for error in _errors(label, proposed)]
            print(
                f"photo {done + 1}: {sum(e <= NEAR for e in own)} of {len(own)} parts", flush=True
            )
            errors += own
        user.label(photo, photo["labels"])
    share, median = np.mean(np.array(errors) <= NEAR), np.median(errors)
    print(f"{share:.1%} of {len(errors)} parts within {NEAR:.0%}; median error {median:.1%}")


def _errors(label: Json, proposed: list[Json]) -> list[float]:
    """Of each true part, in the proposed object that fits best."""
    size = max(label["box"]["width"], label["box"]["height"])
    each = [
        [abs(places[part["name"]] - _place(part)) / size for part in label["parts"]]
        for other in proposed
        if other["class"] == label["class"]
        for places in [{part["name"]: _place(part) for part in other["parts"]}]
    ]
    return min(each, key=sum, default=[np.inf] * len(label["parts"]))


def _place(part: Json) -> complex:
    return complex(part["x"], part["y"])


def review(server: Process, dataset: Dataset, seeds: range) -> None:
    """Swap two parts, chosen by chance, in each of two photos."""
    user = Labeller(server.client, dataset)
    for seed in seeds:
        chance = random.Random(seed)
        spoiled, pairs = chance.sample(user.photos, 2), []
        for photo in spoiled:
            label, *others = photo["labels"]
            pairs.append(pair := [part["name"] for part in chance.sample(label["parts"], 2)])
            names = dict(zip(pair, pair[::-1], strict=True))
            parts = [p | {"name": names.get(p["name"], p["name"])} for p in label["parts"]]
            user.label(photo, [label | {"parts": parts}, *others])
        user.train()
        offered = [item["photo"]["id"] for item in user.get("/assist/reviews")["items"]]
        ranks = [offered.index(p["id"]) + 1 if p["id"] in offered else None for p in spoiled]
        print(f"seed {seed}: swapped {pairs}; offered at {ranks} of {len(offered)}", flush=True)
        for photo in spoiled:
            user.label(photo, photo["labels"])


def browsing(server: Process, dataset: Dataset) -> None:
    """Step through the middle of a large set, then accept proposals for the rest of it."""

    def copy(number: int) -> Any:
        # Bytes after a file's end make each photo a file of its own, so no cache can mistake them.
        photo = dataset.photos[number % len(dataset.photos)]
        name = f"{number}{Path(photo.name).suffix}"
        own = replace(photo, name=name, read=lambda: photo.read() + str(number).encode())
        return own if number < LABELLED_PHOTOS else replace(own, labels=(), labelled=False)

    photos = tuple(map(copy, range(BROWSED_PHOTOS)))
    user = Labeller(server.client, replace(dataset, photos=photos))
    with sync_playwright() as playwright, chromium(playwright) as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.goto(f"{server.url}/#/datasets/set/label/{BROWSED_PHOTOS // 2}")
        page.wait_for_selector(".picture img")
        page.wait_for_selector(f"text={BROWSED_PHOTOS:,}")

        def time_moves(what: str, key: str, pause_ms: int) -> None:
            times = []
            for _ in range(MOVES):
                page.wait_for_timeout(pause_ms)
                times.append(page.evaluate(_TIME_A_MOVE, key))
            print(
                f"{what}, pause {pause_ms} ms: median {np.median(times):.0f} ms, worst "
                f"{max(times):.0f} ms (assistant: {user.get('/assist')['job']['stage']})"
            )

        for state in ("while it trains", "idle"):
            time_moves(state, "ArrowRight", 0)
            time_moves(state, "ArrowRight", 300)
            wait_for(lambda: user.get("/assist")["job"]["finished_at"], 900, every_s=0.25)
        page.get_by_role("button", name="To label").click()
        page.wait_for_selector("text=Model-labelled")
        time_moves("accepting proposals", "Enter", 1000)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["proposals", "review", "browsing"])
    parser.add_argument("labels", type=Path)
    parser.add_argument("--retrain-at", type=int, nargs="+", default=[5, 8, 12, 16])
    parser.add_argument("--trials", type=int, default=2)
    given = parser.parse_args()
    dataset = partwise.load_dataset(given.labels)
    dataset = replace(dataset, photos=dataset.training_photos[:PHOTOS])
    with tempfile.TemporaryDirectory() as folder, launcher(Path(folder)) as launch:
        server = launch("serve", log_level="warning")
        if given.what == "proposals":
            proposals(server, dataset, given.retrain_at)
        elif given.what == "review":
            review(server, dataset, range(given.trials))
        else:
            browsing(server, dataset)


if __name__ == "__main__":
    main()
