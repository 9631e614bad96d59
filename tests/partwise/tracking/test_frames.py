import numpy as np
import pytest
from tests import arena

from partwise.errors import OptionError
from partwise.tracking import pick_frames
from partwise.video import Video


def test_frames_are_picked_where_the_poses_change_and_not_where_nothing_happens(tmp_path):
    turning = [[(128 + 96j, np.exp(0.3j * n))] for n in range(20)]
    video = Video(arena.write(tmp_path / "clip.mp4", turning[:1] * 80 + turning))
    picked = pick_frames(video, 6)
    assert len(picked) == 6 and sum(number <= 80 for number in picked) <= 1
    assert all(85 <= number < 95 for number in pick_frames(video, 3, 85, 95))
    assert len(pick_frames(video, 6, stop=60)) == 1
    with pytest.raises(OptionError, match="has 100 frames"):
        pick_frames(video, 6, 100)
