"""The Train page."""

import re

import pytest
from benchmarks.servers import QUICK, launcher, wait_for_job
from playwright.sync_api import expect


@pytest.fixture
def dataset(server, name, quick_zip):
    server.client.post("/v1/datasets", data={"name": name}, files={"file": quick_zip})
    return name


def train(server, model, dataset, **options):
    request = {"name": model, "dataset": dataset, **QUICK, **options}
    assert wait_for_job(server.client, server.client.post("/v1/models", json=request).json())[
        "version"
    ]


def requested(tab):
    """What the Train button sends. The service doesn't get it, so nothing is trained."""
    tab.page.route("**/v1/models", lambda route: route.abort(), times=1)
    with tab.page.expect_request("**/v1/models") as request:
        tab.button("Train").click()
    tab.sees("doesn't answer", "[role=alert]")
    return request.value.post_data_json


def test_training_again_keeps_the_models_name_kind_and_options(tab, server, dataset):
    first, second = f"{dataset} é/1".replace("/", "#"), f"{dataset} 2"
    options = {"kind": "categoriser", "basis": ["colour", "gradients"], "seed": 7}
    train(server, first, dataset, **options)
    train(server, second, dataset)
    page = tab.visit("models", first, "versions").page
    page.get_by_role("link", name="Train again").click()
    tab.sees("kind categoriser, basis colour + gradients, seed 7", "summary")
    assert requested(tab) == {"name": first, "dataset": dataset, **options}

    # Typing a model's name is training it again too, and the tab offers the latest.
    again = {"name": second, "dataset": dataset, "kind": "categoriser", "basis": ["colour"]}
    page.get_by_label("Model name").fill(second)
    assert requested(tab) == again
    tab.visit().sees("Datasets")
    assert requested(tab.visit("datasets", dataset, "train")) == again

    page.get_by_text("More options").click()
    page.get_by_role("combobox", name=re.compile("^Kind")).select_option("parts")
    tab.sees("refuse requests to /classify", "form")


def test_a_new_dataset_inherits_nothing_from_a_deleted_namesake(tab, server, dataset, quick_zip):
    train(server, dataset, dataset)
    server.client.delete(f"/v1/datasets/{dataset}")
    server.client.post("/v1/datasets", data={"name": dataset}, files={"file": quick_zip})
    page = tab.visit("datasets", dataset, "train").page
    assert requested(tab) == {"name": f"{dataset} 2", "dataset": dataset}
    expect(page.get_by_text("Earlier trainings")).to_have_count(0)
    page.get_by_label("Model name").fill(dataset)
    tab.sees("wasn't trained on this dataset", "form")
    for section, words in (("versions", "(deleted)"), ("report", "deleted"), ("try", "Drop a")):
        tab.visit("models", dataset, section).sees(words)
        expect(page.locator("main a[href^='#/datasets'], .samples")).to_have_count(0)


def test_only_the_options_of_the_chosen_kind_are_shown_and_sent(tab, server, dataset):
    schemas = server.client.get("/openapi.json").json()["components"]["schemas"]
    options = {k: v for k, v in schemas["TrainRequest"]["properties"].items() if "x-kinds" in v}
    page = tab.visit("datasets", dataset, "train").page
    tab.button("Accurate").click()
    page.get_by_text("More options").click()
    page.get_by_role("combobox", name=re.compile("^Group classifier")).select_option("svm")
    changed = {"preset": "accurate", "group_classifier": "svm"}
    for kind in reversed(options["kind"]["enum"]):
        page.get_by_role("combobox", name=re.compile("^Kind")).select_option(kind)
        used = {name for name, schema in options.items() if kind in schema["x-kinds"]}
        shown = page.locator("form .field > span").all_inner_texts()
        assert {text.lower().replace(" ", "_") for text in shown} == {"model_name", *used}
        sent = {"kind": "parts"} | requested(tab)
        kept = {name: value for name, value in changed.items() if name in used}
        assert sent == {"name": dataset, "dataset": dataset, "kind": kind, **kept}


@pytest.mark.parametrize("seed", ["-1", "0.5", ""])
def test_an_invalid_option_is_unfolded(tab, dataset, seed):
    page = tab.visit("datasets", dataset, "train").page
    page.get_by_text("More options").click()
    (field := page.get_by_role("spinbutton", name=re.compile("^Seed"))).fill(seed)
    page.get_by_text("More options").click()
    expect(field).to_be_hidden()
    tab.button("Train").click()
    expect(field).to_be_focused()
    expect(field).to_be_in_viewport()


def test_progress_that_may_be_out_of_date_has_a_warning(tab, quick_zip, tmp_path):
    page = tab.page
    warning = page.locator("form .notice")
    with launcher(tmp_path) as launch:
        tab.server = launch("serve", "--no-worker")
        port = str(tab.server.client.base_url.port)
        tab.server.client.post("/v1/datasets", data={"name": "d"}, files={"file": quick_zip})
        page.clock.install()
        tab.visit("datasets", "d", "train").button("Train").click()
        tab.sees("Waiting for a worker")
        expect(warning).to_have_count(0)

        tab.server.stop()
        expect(warning).to_contain_text("The service doesn't answer")
        launch("serve", "--no-worker", "--port", port)
        expect(warning).to_have_count(0)

        page.route("**/v1/jobs/*", lambda route: route.fulfill(status=500))
        expect(warning).to_contain_text("The service doesn't answer")
        page.unroute("**/v1/jobs/*")
        expect(warning).to_have_count(0)

        held = []
        with page.expect_request("**/v1/jobs/*"):
            page.route("**/v1/jobs/*", lambda route: held.append(route), times=1)
        while not held:
            page.wait_for_timeout(50)
        page.clock.fast_forward(61_000)
        expect(warning).to_contain_text("The service doesn't answer")
        held[0].continue_()
        expect(warning).to_contain_text("hasn't moved for a minute")
        tab.button("Cancel").click()
        tab.sees("No version was made")
