import numpy as np
import pytest
from benchmarks.servers import wait_for
from playwright.sync_api import expect
from tests import arena

SCENES = arena.coloured(arena.crossing(3), arena.COLOURS.values())


def heads_on_screen(tab):
    """The marks of both animals' first parts, in the video's pixels."""
    box = tab.page.locator("video").bounding_box()
    zoom = min(box["width"] / arena.SIZE[0], box["height"] / arena.SIZE[1])
    marks = [each.bounding_box() for each in tab.page.locator(".screen .part").all()[::4]]
    middles = [(each["x"] + each["width"] / 2, each["y"] + each["height"] / 2) for each in marks]
    middle = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    return (np.array(middles) - middle) / zoom + np.divide(arena.SIZE, 2)


def send(tab, name, model, clip):
    tab.server.client.post(f"/v1/models/{name}/versions", files={"file": model.to_bytes()})
    tab.visit("models", name, "video").sees("Drop videos here")
    tab.drop(".whole", clip.name, clip.read_bytes())
    tab.sees("female", "table")


def test_tracks_play_over_the_video_frame_by_frame(tab, name, named_model, tmp_path):
    send(tab, name, named_model, arena.write(tmp_path / "walk.mp4", SCENES))
    tab.sees("Frame 0")
    for frame in (1, 2):
        tab.button("Next frame").click()
        tab.sees(f"Frame {frame}")
    tab.sees("female #", ".screen")
    wanted = np.array([arena.parts_of(*beetle[:2])[0] for beetle in SCENES[2]])
    assert abs(heads_on_screen(tab)[:, None] - wanted).max(axis=2).min(axis=0).max() < 2.5

    job = tab.page.url.rpartition("/")[2]
    [span] = tab.server.client.get(f"/v1/jobs/{job}/tracks").json()["doubtful"]
    tab.page.get_by_role("button", name="a possible swap").click()
    tab.sees(f"Frame {span['worst']}")
    tab.button("Tracks").click()
    expect(tab.page.locator(".screen .marks")).to_be_hidden()
    with tab.page.expect_download() as saved:
        tab.button("DeepLabCut CSV").click()
    assert "female" in saved.value.path().read_text()


def test_a_video_that_browsers_cant_play_is_shown_drawn_and_its_doubts_get_labelled(
    tab, name, named_model, tmp_path
):
    # As if the model had been trained here. The assistant is refused, so it proposes nothing.
    def with_dataset(route):
        route.fulfill(json=route.fetch().json() | {"dataset": name, "dataset_exists": True})

    def no_training(route):
        refusal = {"code": "too_few_examples", "detail": "No proposals."}
        route.fulfill(
            status=422, json=refusal
        ) if route.request.method == "POST" else route.fallback()

    tab.page.route(f"**/v1/models/{name}", with_dataset)
    tab.page.route("**/assist", no_training)
    tab.server.client.post("/v1/datasets", data={"name": name})
    send(tab, name, named_model, arena.write(tmp_path / "walk.avi", SCENES))
    tab.sees("Frame 0")
    expect(tab.page.locator("video")).to_have_js_property("videoWidth", arena.SIZE[0])
    expect(tab.page.locator(".screen .part")).to_have_count(0)

    tab.button("Label the doubtful frames").click()
    tab.sees("Model-labelled")
    tab.sees("female", ".objects")
    tab.page.get_by_label("Individual").select_option("Another name…")
    tab.page.get_by_role("dialog").get_by_role("textbox").fill(" <Ada> ")
    tab.button("Name it").click()
    first, second = wait_for(lambda: tab.stored(name))
    assert first["individual"] == "<Ada>" and second["individual"] in arena.COLOURS


def test_dropped_videos_give_frames_to_label_or_a_job_each(tab, name, beetle_model, tmp_path):
    parts = {"walk": SCENES[:3], "run": SCENES[-3:]}
    clips = [arena.write(tmp_path / f"{stem}.mp4", scenes) for stem, scenes in parts.items()]
    tab.visit().sees("Models")
    tab.drop(".whole", "walk.mp4", clips[0].read_bytes())
    tab.page.get_by_label("Name").fill(name)
    tab.button("Create").click()
    tab.sees("walk_frame0000")
    tab.drop(".workspace", "run.mp4", clips[1].read_bytes())
    tab.sees("run_frame0000")

    tab.server.client.post(f"/v1/models/{name}/versions", files={"file": beetle_model.to_bytes()})
    tab.visit("models", name, "video").choose_files("Choose videos", clips)
    for clip in clips:
        tab.sees(clip.name, "table")


def test_a_dropped_sleap_project_gives_its_labelled_frames(tab, name, tmp_path):
    sio = pytest.importorskip("sleap_io", reason="needs the extra partwise[sleap]")
    clip, project = arena.write(tmp_path / "clip.mp4", SCENES[:3]), tmp_path / "labels.slp"
    parts_xy = arena.parts_of(*SCENES[2][0][:2])
    beetle = sio.Instance.from_numpy(parts_xy, sio.Skeleton(list(arena.PARTS)))
    sio.Labels([sio.LabeledFrame(sio.load_video(str(clip)), 2, [beetle])]).save(str(project))
    tab.visit().sees("Models")
    tab.drop_from_disk(project, clip)
    tab.page.get_by_label("Name").fill(name)
    tab.button("Create").click()
    tab.sees("clip_frame000002.jpg")
    [photo] = tab.server.client.get(f"/v1/datasets/{name}/photos").json()["items"]
    [label] = photo["labels"]
    np.testing.assert_allclose([(p["x"], p["y"]) for p in label["parts"]], parts_xy, atol=0.01)
