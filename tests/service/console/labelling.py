"""What the labelling page's tests share. A `tab` is conftest's, and `dataset` is a name."""

import re

import pytest

VALVE = [(100, 100), (200, 100), (150, 150), (150, 200), (150, 260)]


def parts(label):
    return {
        p["name"]: (pytest.approx((p["x"], p["y"]), abs=1.5), p["visibility"])
        for p in label["parts"]
    }


def names(labels):
    """Of the parts of a photo's only object."""
    [label] = labels
    return list(parts(label))


def opened(tab, dataset):
    """The tab, once it shows the first photo and has looked for others' changes to it."""
    first = _first_photo(tab, dataset)
    with tab.page.expect_request_finished(lambda request: re.search(r"photos/\d+$", request.url)):
        tab.visit("datasets", dataset, "label", first["id"])
    return tab


def put_labels(tab, dataset, objects, index=0):
    """As another program would. An object is a valve's `{part: (x, y)}`, or a class and those."""
    labels = [
        {"class": cls, "parts": [{"name": part, "x": x, "y": y} for part, (x, y) in places.items()]}
        for cls, places in (
            each if isinstance(each, tuple) else ("valve", each) for each in objects
        )
    ]
    photo = tab.server.client.get(f"/v1/datasets/{dataset}/photos").json()["items"][index]
    change = {"labels": labels, "revision": photo["revision"]}
    address = f"/v1/datasets/{dataset}/photos/{photo['id']}/labels"
    tab.server.client.put(address, json=change).raise_for_status()


def put_classes(tab, dataset, classes):
    """As another program would."""
    client, address = tab.server.client, f"/v1/datasets/{dataset}"
    revision = client.get(address).json()["classes_revision"]
    change = {"classes": classes, "revision": revision, "drop_labels": True}
    client.put(f"{address}/classes", json=change).raise_for_status()


def _first_photo(tab, dataset):
    return tab.server.client.get(f"/v1/datasets/{dataset}/photos").json()["items"][0]
