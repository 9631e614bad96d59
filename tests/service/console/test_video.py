from playwright.sync_api import expect
from tests import arena


def test_a_video_is_tracked_played_and_gives_frames_to_label(tab, name, beetle_model, tmp_path):
    clip = arena.write(tmp_path / "walk.mp4", arena.crossing(3))
    tab.server.client.post(f"/v1/models/{name}/versions", files={"file": beetle_model.to_bytes()})
    tab.visit("models", name, "video").choose_files("Choose a video", clip)
    tab.sees("beetle2", "table")
    tab.page.get_by_role("button", name="a possible swap").click()
    video = tab.page.locator("video")
    expect(video).to_have_js_property("videoWidth", arena.SIZE[0])
    assert video.evaluate("video => video.currentTime") > 0.2
    with tab.page.expect_download() as saved:
        tab.button("DeepLabCut CSV").click()
    assert "beetle2" in saved.value.path().read_text()

    tab.visit().sees("Models")
    tab.drop(".whole", "walk.mp4", clip.read_bytes())
    tab.page.get_by_label("Name").fill(name)
    tab.button("Create").click()
    tab.sees("walk_frame0000")
