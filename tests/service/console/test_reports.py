"""The report page, on real bundles whose reports are given known figures."""

import re
from dataclasses import replace

from benchmarks.servers import QUICK, quick_dataset, wait_for_job, zipped
from playwright.sync_api import expect

import partwise


def with_report(model, details=None, **figures):
    report = replace(model.report, held_out=replace(model.report.held_out, **figures))
    return replace(model, report=replace(report, details=details or report.details))


def show(tab, name, model):
    reply = tab.server.client.post(f"/v1/models/{name}/versions", files={"file": model.to_bytes()})
    version = reply.raise_for_status().json()["version"]
    tab.visit("models", name, "report", version).sees(f"Version {version}", "h1 >> nth=0")


def row(tab, first_cell):
    cell = tab.page.get_by_role("cell", name=first_cell, exact=True)
    return tab.page.get_by_role("row").filter(has=cell).get_by_role("cell")


def test_the_verdict_follows_the_worst_part_and_the_weakest_class(tab, name, valve_model):
    [valve] = valve_model.report.held_out.classes

    def result(errors, found=100, missed=0, name="valve"):
        parts = [replace(p, error_share=e) for p, e in zip(valve.parts, errors, strict=False)]
        counts = {"objects": found + missed, "found": found, "missed": missed, "false_alarms": 0}
        return replace(valve, name=name, parts=tuple(parts), **counts)

    for classes, tone, words in [
        ([result([0.01] * 5)], "good", "works well"),
        ([result([0.01] * 4 + [0.29])], "bad", "“wheel” on “valve” is typically off by 29%"),
        ([result([0.08, 0.01, 0.01])], "warn", "“inlet” on “valve” is typically off by 8%"),
        ([result([0.01]), result([None], 0, 3, "cap")], "bad", "It found 0 of 3 of “cap”"),
        ([result([0.29])], "bad", "off by 29%"),
    ]:
        show(tab, name, with_report(valve_model, f1=0.98, classes=tuple(classes)))
        tab.sees(words, f".notice.{tone}")
    tab.sees("“inlet” can be off by 29.0%", ".lines")


def test_the_report_and_the_comparison_say_what_is_covered(tab, name, valve_model):
    [own] = valve_model.report.details["classes"]
    show(tab, name, valve_model)
    expect(row(tab, "valve").nth(2)).to_have_text("{} to {} px".format(*own["size_px"]))
    scanned = {"object_size_px": {"valve": [80.4, 199.6]}, "turning_classes": ["valve"]}
    show(tab, name, with_report(valve_model, scanned))
    expect(row(tab, "valve")).to_have_text(["valve", "Every quarter turn", "80 to 200 px"])
    for angles, mirrored, texts in [
        ([-25, 25], False, ["-25° to 25°", "80 to 200 px", "No"]),
        ([-180, 180], True, ["Any angle", "80 to 200 px", "Yes"]),
    ]:
        covered = {"name": "valve", "angle_deg": angles, "size_px": [80, 200], "mirrored": mirrored}
        show(tab, name, with_report(valve_model, {"classes": [covered]}))
        expect(row(tab, "valve")).to_have_text(["valve", *texts])
    tab.visit("models", name, "versions")
    expect(row(tab, "Angles of valve")).to_have_text(
        ["Angles of valve", "-25° to 25°", "Any angle", ""]
    )


def test_a_model_that_held_nothing_out_gets_no_figures(tab, name, valve_model):
    show(tab, name, valve_model)
    covered = {"name": "valve", "angle_deg": [-9, 9], "size_px": [10, 640], "any_size": True}
    show(tab, name, with_report(valve_model, {"classes": [covered]}, photos=0, classes=()))
    tab.sees("has not been tested", ".notice.warn")
    expect(tab.page.locator(".tile")).to_have_count(0)
    expect(row(tab, "valve").nth(2)).to_have_text("10 px to the whole photo")
    tab.visit("models", name, "versions")
    expect(row(tab, "Box AP50").nth(2)).to_have_text("–")


def test_a_categorisers_report_says_which_class_was_taken_for_which(tab, server, name):
    # One class's look is that of the other's first photo, so the held-out fit must mistake it.
    dataset = quick_dataset()
    valve, pliers = dataset.photos[:2]
    photos = [replace((valve, pliers)[n % 2], name=f"{n}.jpg") for n in range(12)]
    photos.append(replace(valve, name="wrong.jpg", labels=pliers.labels))
    archive = zipped(replace(dataset, photos=tuple(photos)))
    server.client.post("/v1/datasets", data={"name": name}, files={"file": archive})
    job = server.client.post("/v1/models", json={"name": name, "dataset": name, **QUICK}).json()
    wait_for_job(server.client, job)

    tab.visit("models", name, "report").sees("12 of 13", ".tiles")
    expect(row(tab, "pliers")).to_have_text(["pliers", "7", "6", "valve (1)"])
    expect(row(tab, "valve")).to_have_text(["valve", "6", "6", "–"])
    tab.sees("“pliers” was named rightly in 6 of 7 photos", ".notice.warn")
    expect(tab.page.locator(".gallery a")).to_have_text(["wrong.jpg“pliers” taken for “valve”"])
    expect(tab.page.locator("main")).not_to_contain_text(re.compile("AP50|alarm|Recall|object"))


def test_a_categorisers_report_with_no_confusion_counts_opens(tab, name, quick_bundles):
    model = partwise.load_model(quick_bundles[0])
    show(tab, name, with_report(model, confusion=()))
    tab.sees(f"{round(8 * model.report.details['held_out_accuracy'])} of 8", ".tiles")
    tab.sees("Train it again to see")
