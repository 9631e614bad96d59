import struct
import time

import numpy as np
import pytest

from partwise.errors import ImageError, OptionError
from partwise.video import Video, VideoWriter, in_order


def write_video(path, frames=6, fps=12.5):
    """Frame n has a red of 40 n, and a blue top left corner."""
    with VideoWriter(path, fps) as writer:
        for number in range(frames):
            frame = np.full((48, 64, 3), (40 * number, 0, 0), np.uint8)
            frame[:16, :16] = 0, 0, 255
            writer.write(frame)
    return path


@pytest.mark.parametrize("name", ["clip.mp4", "Flügel %d.MOV", "clip.avi"])
def test_frames_come_back_in_order_as_rgb(tmp_path, name):
    video = Video(write_video(tmp_path / name))
    assert (video.fps, video.stated_frames) == (12.5, 6)
    colours = [frame[30, 40] for frame in video]
    np.testing.assert_allclose(colours, [(40 * n, 0, 0) for n in range(6)], atol=8)


@pytest.mark.parametrize("name", ["clip.mp4", "clip.avi"])
@pytest.mark.parametrize("fps", [0.2, 30000 / 1001, 200 / 3, 120000 / 1001, 240000 / 1001, 999.987])
def test_any_frame_rate_can_be_written(tmp_path, name, fps):
    video = Video(write_video(tmp_path / name, fps=fps))
    assert (video.fps, len(list(video))) == (pytest.approx(fps, rel=1e-3), 6)


def test_a_phone_held_upright_gives_upright_frames(tmp_path):
    content = write_video(tmp_path / "clip.mp4").read_bytes()
    matrix = content.index(b"tkhd") + 44
    quarter_turn = struct.pack(">9i", 0, 1 << 16, 0, -1 << 16, 0, 0, 0, 0, 1 << 30)
    (tmp_path / "clip.mp4").write_bytes(content[:matrix] + quarter_turn + content[matrix + 36 :])
    frame = next(iter(Video(tmp_path / "clip.mp4")))
    assert frame.shape == (64, 48, 3)
    assert frame[4, -4, 2] > 200


@pytest.mark.parametrize("keep", [0, 10, 600])
def test_a_cut_off_file_is_refused_by_name(tmp_path, keep):
    path = write_video(tmp_path / "clip.mp4")
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(ImageError, match=r"clip\.mp4' is not a video"):
        Video(path)


def test_wrong_paths(tmp_path):
    with pytest.raises(ImageError, match="no video file"):
        Video(tmp_path / "absent.mp4")
    with pytest.raises(OptionError, match=r"\.mp4"):
        VideoWriter(tmp_path / "clip.gif", 30)
    with pytest.raises(OptionError, match="can't be written"):
        write_video(tmp_path / "absent" / "clip.mp4")


def test_in_order_keeps_the_order_and_reads_little_ahead():
    read = []

    def items():
        for number in range(40):
            read.append(number)
            yield number

    def uneven(number):
        time.sleep(0.002 * (number % 3 == 0))
        return number

    for expected, result in zip(range(40), in_order(uneven, items()), strict=True):
        assert result == expected >= len(read) - 5


def test_in_order_passes_on_an_error():
    with pytest.raises(ZeroDivisionError):
        list(in_order(lambda number: 1 / number, [2, 1, 0, 3]))


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mov", "clip.avi"])
def test_any_frame_can_be_read_by_its_number_with_its_own_time(tmp_path, name):
    times = np.arange(300) / 25 + (name != "clip.avi") * np.arange(300) ** 2 / 1e4
    with VideoWriter(tmp_path / name, 25) as writer:
        for number, time_s in enumerate(times):
            writer.write(np.full((15, 17, 3), number % 16 * 16, np.uint8), time_s)
    video, numbers = Video(tmp_path / name), [3, 4, 141, 299]
    frames = list(video.read([*numbers, 300]))
    assert video.count_frames() == 300 and [frame.number for frame in frames] == numbers
    assert [round(frame.pixels.mean() / 16) for frame in frames] == [n % 16 for n in numbers]
    np.testing.assert_allclose([frame.time_s for frame in frames], times[numbers], atol=1e-3)


def test_a_playlist_is_no_video_whatever_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "other.mp4")
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    with pytest.raises(ImageError, match="not a video"):
        Video("list.mp4")
