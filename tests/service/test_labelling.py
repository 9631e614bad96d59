"""What a labelling tool does: single photos, their labels, and the classes."""

import io
import json
import random
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from benchmarks.servers import zipped
from PIL import Image

from partwise.data.dataset import Dataset, ObjectClass, Photo

DATASET = "/v1/datasets/mugs"
MUG = {"name": "mug", "parts": ["rim", "handle"]}
RIM, HANDLE = {"name": "rim", "x": 20, "y": 10}, {"name": "handle", "x": 50, "y": 40}
LABEL = {"class": "mug", "parts": [HANDLE, RIM]}


def picture(size=(80, 60), format="JPEG", colour="red", **options):
    Image.new("RGB", size, colour).save(buffer := io.BytesIO(), format, **options)
    return buffer.getvalue()


@pytest.fixture
def mugs(client):
    assert client.post("/v1/datasets", data={"name": "mugs"}).json()["images"] == 0
    set_classes(client, [MUG]).raise_for_status()
    return client


def set_classes(client, classes, **fields):
    revision = client.get(DATASET).json()["classes_revision"]
    change = {"classes": classes, "revision": revision, **fields}
    return client.put(f"{DATASET}/classes", json=change)


def add(client, content=None, name="a.jpg", labels=None, **fields):
    files, data = {"image": (name, content or picture())}, {"labels": json.dumps(labels), **fields}
    return client.post(f"{DATASET}/photos", files=files, data=data)


def relabel(client, photo, labels, **fields):
    change = {"labels": labels, "revision": photo["revision"], **fields}
    return client.put(f"{DATASET}/photos/{photo['id']}/labels", json=change)


def counts(client):
    dataset = client.get(DATASET).json()
    return dataset["images"], dataset["labelled_images"], dataset["objects"]


def test_a_photo_from_unlabelled_to_labelled_to_empty_to_gone(mugs, count_rows, refused):
    photo = add(mugs).json()
    assert (photo["labelled"], photo["labels"], counts(mugs)) == (False, None, (1, 0, 0))

    photo = relabel(mugs, photo, [LABEL, LABEL | {"parts": [RIM | {"x": 99}, HANDLE]}]).json()
    first, second = photo["labels"]
    assert [part["name"] for part in first["parts"]] == ["rim", "handle"]
    assert first["box"]["x"] < 20 < 50 < first["box"]["x"] + first["box"]["width"]
    assert second["parts"][0]["visibility"] == "hidden"
    assert "outside" in photo["warnings"][0]
    assert counts(mugs) == (1, 1, 2)
    assert relabel(mugs, photo, photo["labels"]).json()["labels"] == photo["labels"]

    photo = relabel(mugs, mugs.get(f"{DATASET}/photos/{photo['id']}").json(), []).json()
    assert (photo["labelled"], counts(mugs)) == (True, (1, 1, 0))

    assert mugs.delete(f"{DATASET}/photos/{photo['id']}").status_code == 204
    assert (counts(mugs), count_rows("blobs")) == ((0, 0, 0), 0)
    assert add(mugs).json()["id"] != photo["id"]
    refused(relabel(mugs, photo, []), 404, "not_found")


def test_of_many_tabs_that_save_at_once_only_one_wins(mugs, refused):
    photo = add(mugs).json()
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda n: relabel(mugs, photo, [LABEL] * n), range(8)))
    [winner] = [reply.json() for reply in replies if reply.is_success]
    assert mugs.get(f"{DATASET}/photos/{photo['id']}").json()["labels"] == winner["labels"]
    refused(relabel(mugs, photo, []), 409, "stale_revision", "a.jpg")
    refused(set_classes(mugs, [MUG], revision=1), 409, "stale_revision", "mugs")


def test_bad_photos_and_labels_are_explained(mugs, refused):
    refused(add(mugs, b"text", "notes.jpg"), 422, "bad_image", "notes.jpg")
    refused(add(mugs, picture((400, 400))[:-900]), 422, "bad_image")
    refused(add(mugs, labels=[{"class": "cup"}]), 422, "bad_labels", "cup", "mug")
    for parts in ([RIM | {"name": "lid"}], [RIM, RIM], [], [RIM | {"x": -500}]):
        refused(add(mugs, labels=[LABEL | {"parts": parts}]), 422, "bad_labels")
    refused(add(mugs, labels=[LABEL | {"bbox": 1}]), 422, "bad_request", "labels.0.bbox")
    refused(add(mugs, labels=[LABEL | {"parts": [RIM | {"x": float("nan")}]}]), 422, "bad_request")
    assert counts(mugs) == (0, 0, 0)


def test_photos_keep_their_order_and_get_distinct_names(mugs, refused):
    add(mugs, labels=[])
    refused(add(mugs), 409, "name_taken", "a.jpg")
    add(mugs, picture(colour="blue"))
    add(mugs, picture(colour="green"), name="..\\up\\%_.jpg", labels=[LABEL])

    def names(**query):
        return [p["name"] for p in mugs.get(f"{DATASET}/photos", params=query).json()["items"]]

    assert names() == ["a.jpg", "a (2).jpg", "up/%_.jpg"]
    assert names(labelled=False) == names(offset=1, limit=1) == ["a (2).jpg"]
    assert names(split="test") == []


@pytest.mark.parametrize("name", ["a.jpg", "copy of a.jpg", "monday/a.jpg", "a.png"])
@pytest.mark.parametrize("split", ["train", "test"])
def test_a_file_is_stored_once_whatever_its_name(mugs, refused, name, split):
    add(mugs, split=split)
    refused(add(mugs, name=name), 409, "name_taken", f"'{name}'", "'a.jpg'")
    assert counts(mugs)[0] == 1
    mugs.post("/v1/datasets", data={"name": "cups"})
    assert mugs.post("/v1/datasets/cups/photos", files={"image": (name, picture())}).is_success


def test_imported_copies_are_not_parted_into_two_splits(client, refused):
    copies = tuple(Photo(name, 80, 60, picture, labelled=False) for name in ("a.jpg", "b.jpg"))
    archive = zipped(Dataset((ObjectClass("mug"),), copies))
    client.post("/v1/datasets", data={"name": "mugs"}, files={"file": archive})
    first, second = client.get(f"{DATASET}/photos").json()["items"]
    refused(relabel(client, first, None, split="test"), 409, "conflict", "a.jpg", "b.jpg")
    client.delete(f"{DATASET}/photos/{second['id']}")
    assert relabel(client, first, None, split="test").json()["split"] == "test"


def test_pictures_are_upright_jpegs_and_the_file_is_kept_as_it_was(mugs):
    (exif := Image.Exif())[274] = 6
    content = picture((600, 300), "WEBP", exif=exif)
    photo = add(mugs, content, "turned.webp").json()
    assert (photo["width"], photo["height"]) == (300, 600)
    path = f"{DATASET}/photos/{photo['id']}"
    for route, size in (("image", (300, 600)), ("thumbnail", (128, 256))):
        reply = mugs.get(f"{path}/{route}")
        image = Image.open(io.BytesIO(reply.content))
        assert (image.format, image.size) == ("JPEG", size)
        again = mugs.get(f"{path}/{route}", headers={"If-None-Match": reply.headers["etag"]})
        assert again.status_code == 304
    assert mugs.get(f"{path}/file").content == content


def test_labels_follow_edits_of_the_classes_and_are_never_dropped_unasked(mugs, refused):
    photo = add(mugs, labels=[LABEL]).json()

    def labelled():
        labels = mugs.get(f"{DATASET}/photos/{photo['id']}").json()["labels"]
        return [(one["class"], {p["name"]: p["x"] for p in one["parts"]}) for one in labels]

    set_classes(mugs, [{"name": "plate"}, MUG | {"parts": ["base", "handle", "rim"]}])
    assert labelled() == [("mug", {"rim": 20, "handle": 50})]

    cup, swap = {"name": "cup", "parts": ["rim", "handle"]}, {"rim": "handle", "handle": "rim"}
    refused(set_classes(mugs, [cup]), 409, "conflict", "1 of class 'mug'")
    set_classes(mugs, [cup | {"renamed_from": "mug", "renamed_parts": swap}]).raise_for_status()
    assert labelled() == [("cup", {"handle": 20, "rim": 50})]
    refused(relabel(mugs, photo, []), 409, "stale_revision")

    refused(set_classes(mugs, [cup | {"parts": ["rim"]}]), 409, "conflict", "part 'handle'")
    set_classes(mugs, [cup | {"parts": ["rim"]}], drop_labels=True)
    assert labelled() == [("cup", {"rim": 50})]
    for bad in (
        [cup, cup],
        [cup | {"parts": ["rim", "rim"]}],
        [cup | {"renamed_from": "bowl"}],
        [cup | {"renamed_parts": {"rim": "lip"}}],
        [cup | {"parts_xyz_mm": [[0, 0, 0]]}],
        [cup | {"parts": ["rim", "a", "b"], "parts_xyz_mm": [[n, n, n] for n in range(3)]}],
        [cup, {"name": "\n"}],
    ):
        refused(set_classes(mugs, bad), 422, "bad_labels")
    set_classes(mugs, [], drop_labels=True)
    assert counts(mugs)[2] == 0


def test_removing_a_class_makes_no_photo_an_example_of_clutter(mugs):
    plate = {"class": "plate", "box": {"x": 1, "y": 2, "width": 30, "height": 40}}
    set_classes(mugs, [MUG, {"name": "plate"}])
    for width, labels in enumerate(([plate, plate], [plate, LABEL], [], None), 80):
        add(mugs, picture((width, 60)), labels=labels).raise_for_status()
    set_classes(mugs, [MUG], drop_labels=True).raise_for_status()
    stored = [photo["labels"] for photo in mugs.get(f"{DATASET}/photos").json()["items"]]
    assert [each and [one["class"] for one in each] for each in stored] == [None, ["mug"], [], None]
    assert counts(mugs) == (4, 2, 1)


def test_labels_that_were_made_for_other_classes_are_refused(mugs, refused):
    photo = add(mugs).json()
    old = {"classes_revision": photo["classes_revision"]}
    set_classes(mugs, [MUG | {"renamed_parts": {"rim": "handle", "handle": "rim"}}])
    refused(relabel(mugs, photo, [LABEL], **old), 409, "stale_revision", "classes")
    refused(add(mugs, picture(colour="blue"), labels=[LABEL], **old), 409, "stale_revision")
    assert counts(mugs) == (1, 0, 0)
    [photo] = mugs.get(f"{DATASET}/photos").json()["items"]
    assert relabel(mugs, photo, [LABEL], classes_revision=photo["classes_revision"]).is_success


def test_ids_follow_parts_as_their_labels_do(mugs):
    """Through random renamings, reorderings, removals and additions, with names used again."""
    chance, names = random.Random(0), ["rim", "handle", "base", "lip", "lid"]
    photo, x_by_id = add(mugs).json(), {}
    for _ in range(15):
        dataset, photo = (mugs.get(DATASET + at).json() for at in ("", f"/photos/{photo['id']}"))
        [cls], [ids] = dataset["classes"], dataset["class_ids"]
        part_ids = dict(zip(cls["parts"], ids["part_ids"], strict=True))
        followed = {part_ids[p["name"]]: p["x"] for x in photo["labels"] or [] for p in x["parts"]}
        assert followed == {id: x_by_id[id] for id in part_ids.values() if id in x_by_id}
        assert ids["id"] == x_by_id.setdefault("class", ids["id"])

        parts = [
            {"name": name, "x": x_by_id.setdefault(id, len(x_by_id)), "y": 9}
            for name, id in part_ids.items()
        ]
        relabel(mugs, photo, [{"class": cls["name"], "parts": parts}]).raise_for_status()
        new = chance.sample(names, 3)
        renamed = dict(zip(chance.sample(cls["parts"], chance.randrange(3)), new, strict=False))
        edit = {"name": chance.choice(names), "parts": sorted(new), "renamed_parts": renamed}
        set_classes(
            mugs, [edit | {"renamed_from": cls["name"]}], drop_labels=True
        ).raise_for_status()


def test_a_name_that_is_given_twice_is_called_that(mugs, refused):
    edit = MUG | {"parts": ["rim", "rim"], "renamed_parts": {"rim": "rim", "handle": "rim"}}
    refused(set_classes(mugs, [edit]), 422, "bad_labels", "More than one part", "'rim'")


def test_positions_in_space_follow_their_parts(mugs):
    set_classes(mugs, [MUG | {"parts_xyz_mm": [[1, 1, 1], [2, 2, 2]]}])
    edit = {"name": "mug", "parts": ["grip", "rim"], "renamed_parts": {"handle": "grip"}}
    assert set_classes(mugs, [edit]).json()["classes"][0]["parts_xyz_mm"] == [[2, 2, 2], [1, 1, 1]]


def test_a_class_keeps_its_coco_id_through_every_edit(mugs):
    def ids_after(*classes):
        set_classes(mugs, classes).raise_for_status()
        with zipfile.ZipFile(io.BytesIO(mugs.get(f"{DATASET}/export").content)) as archive:
            categories = json.loads(archive.read("train.json"))["categories"]
        return {category["name"]: category["id"] for category in categories}

    plate, cup = {"name": "plate"}, MUG | {"name": "cup", "renamed_from": "mug"}
    assert ids_after(plate, MUG) == {"plate": 2, "mug": 1}
    assert ids_after({"name": "bowl"}, plate, cup) == {"bowl": 3, "plate": 2, "cup": 1}
    assert ids_after(plate, {"name": "jug"}) == {"plate": 2, "jug": 4}
