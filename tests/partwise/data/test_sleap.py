import shutil
import zipfile

import h5py
import numpy as np
import pytest

from partwise import load_dataset
from partwise.data.images import decode_image
from partwise.errors import LabelError
from partwise.video import Video


@pytest.fixture
def project(shared, tmp_path):
    """A real SLEAP project, cut down to three frames."""
    for name in ("labels.slp", "video.mp4"):
        shutil.copyfile(shared / "data/three_flies" / name, tmp_path / name)
    with h5py.File(tmp_path / "labels.slp", "r+") as file:
        instances = file.pop("instances")[:]
        instances["instance_type"] = ~np.isin(instances["frame_id"], (0, 3, 120))
        file["instances"] = instances
    return tmp_path


def test_a_project_gives_the_labels_of_its_coco_export_on_its_videos_frames(project, shared):
    with zipfile.ZipFile(project / "project.zip", "w") as archive:
        archive.write(project / "labels.slp", "labels.slp")
        archive.write(project / "video.mp4", "videos/three_flies.mp4")
    exported = load_dataset(shared / "data/three_flies/train.json")
    [label] = next(photo for photo in exported.photos if "00003" in photo.name).labels[:1]
    last = list(Video(project / "video.mp4"))[120]
    for source, stem in (("project.zip", "three_flies"), ("labels.slp", "video")):
        dataset = load_dataset(project / source)
        assert [p.name for p in dataset.photos] == [f"{stem}_frame{n:06}.jpg" for n in (0, 3, 120)]
        [cls] = dataset.classes
        assert cls.parts == exported.classes[0].parts and len(cls.skeleton) == 12
        assert cls.parts[cls.flip_idx[cls.parts.index("wingL")]] == "wingR"
        np.testing.assert_allclose(dataset.photos[1].labels[0].parts_xy, label.parts_xy, atol=0.01)
        assert abs(decode_image(dataset.photos[2].read()).astype(int) - last).max() < 16
        assert {each.individual for each in dataset.photos[1].labels} == {
            f"track_{n}" for n in range(3)
        }
        assert "predictions were passed over" in " ".join(dataset.warnings)


def test_only_files_of_the_upload_are_opened(project):
    (upload := project / "upload").mkdir()
    labels = shutil.copyfile(project / "labels.slp", upload / "labels.slp")
    with h5py.File(labels, "r+") as file:
        del file["videos_json"]
        file["videos_json"] = [f'{{"backend": {{"filename": "{project.as_posix()}/video.mp4"}}}}']
    with pytest.raises(LabelError, match=r"video\.mp4' is not there"):
        load_dataset(upload)
    with h5py.File(labels, "r+") as file:
        del file["points"]
        file["points"] = h5py.ExternalLink(project / "labels.slp", "points")
    with pytest.raises(LabelError, match="points into other files"):
        load_dataset(upload)


@pytest.mark.parametrize("keep", [0, 100, 5000])
def test_a_cut_off_project_is_refused_by_name(project, keep):
    (project / "labels.slp").write_bytes((project / "labels.slp").read_bytes()[:keep])
    with pytest.raises(LabelError, match=r"labels\.slp.*cut off"):
        load_dataset(project)
