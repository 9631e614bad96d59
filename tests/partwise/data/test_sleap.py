import json
import shutil
import socket
import sys
import zipfile
from select import select

import h5py
import numpy as np
import pytest
from tests import arena

from partwise import load_dataset
from partwise.data.frames import encode_frame
from partwise.data.images import decode_image
from partwise.errors import LabelError, LimitError
from partwise.video import Video

sio = pytest.importorskip("sleap_io", reason="needs the extra partwise[sleap]")

from partwise.data.importing.formats import sleap_file  # noqa: E402

SCENES = [[beetle] for beetle in arena.walk(3, step=20)]
PARTS_XY = arena.parts_of(*SCENES[2][0])
CROP = 40, 10, 200, 110


def save(path, video, offset_xy=(0, 0), **options):
    """A project in which the last two of the three frames are labelled."""
    skeleton = sio.Skeleton(list(arena.PARTS), symmetries=[("left", "right")], name="beetle")
    frames = [
        sio.LabeledFrame(video, n, [sio.Instance.from_numpy(parts_xy - offset_xy, skeleton)])
        for n, parts_xy in ((1, arena.parts_of(*SCENES[1][0])), (2, PARTS_XY))
    ]
    sio.save_slp(sio.Labels(frames), str(path), verbose=False, **options)
    return path


@pytest.fixture
def clip(tmp_path):
    """A video that lies outside the upload."""
    (tmp_path / "upload").mkdir()
    return sio.load_video(str(arena.write(tmp_path / "clip.mp4", SCENES)), plugin="opencv")


@pytest.fixture
def package(clip, tmp_path):
    return save(tmp_path / "upload/labels.pkg.slp", clip, embed="user")


def test_a_project_gives_the_labels_of_its_coco_export_on_its_videos_frames(tmp_path, shared):
    shutil.copyfile(shared / "data/three_flies/video.mp4", tmp_path / "video.mp4")
    project = shutil.copyfile(shared / "data/three_flies/labels.slp", tmp_path / "labels.slp")
    with h5py.File(project, "r+") as file:  # all but three frames become predictions
        instances = file.pop("instances")[:]
        instances["instance_type"] = ~np.isin(instances["frame_id"], (0, 3, 120))
        file["instances"] = instances
        file["pred_points"] = np.zeros(len(file["points"]), file.pop("pred_points").dtype)
    with zipfile.ZipFile(tmp_path / "project.zip", "w") as archive:
        archive.write(project, "labels.slp")
        archive.write(tmp_path / "video.mp4", "videos/three_flies.mp4")
    exported = load_dataset(shared / "data/three_flies/train.json")
    [label] = next(photo for photo in exported.photos if "00003" in photo.name).labels[:1]
    [last] = Video(tmp_path / "video.mp4").read([120])
    for source, stem in (("project.zip", "three_flies"), ("labels.slp", "video")):
        dataset = load_dataset(tmp_path / source)
        assert [p.name for p in dataset.photos] == [f"{stem}_frame{n:06}.jpg" for n in (0, 3, 120)]
        [cls] = dataset.classes
        assert cls.parts == exported.classes[0].parts and len(cls.skeleton) == 12
        assert cls.parts[cls.flip_idx[cls.parts.index("wingL")]] == "wingR"
        np.testing.assert_allclose(dataset.photos[1].labels[0].parts_xy, label.parts_xy, atol=0.01)
        assert abs(decode_image(dataset.photos[2].read()).astype(int) - last.pixels).max() < 16
        assert {each.individual for each in dataset.photos[1].labels} == {
            f"track_{n}" for n in range(3)
        }
        assert "predictions were passed over" in " ".join(dataset.warnings)


@pytest.mark.parametrize("crop", [None, CROP])
@pytest.mark.parametrize("frames", ["opencv", "imageio", "arrays", "video", "photos"])
def test_labels_lie_on_their_frames_however_those_are_kept(clip, tmp_path, frames, crop):
    path, options = tmp_path / "upload/labels.slp", {}
    if frames == "photos":
        photos = [path.with_name(f"clip_frame{n:06}.jpg") for n in range(3)]
        for photo, scene in zip(photos, SCENES, strict=True):
            photo.write_bytes(encode_frame(arena.draw(scene)))
        clip = sio.load_video(list(map(str, photos)))
    elif frames == "video":
        shutil.copy(clip.filename, path.parent)
    else:
        options = {"embed": "user", "plugin": None if frames == "arrays" else frames}
    video = clip.crop(crop) if crop else clip
    save(path, video, crop[:2] if crop else (0, 0), **options)
    if frames == "arrays":
        with h5py.File(path, "r+") as file:
            del file["video0/video"]
            file["video0/video"] = [arena.draw(scene) for scene in SCENES[1:]]

    photo = load_dataset(path.parent).photos[1]
    left, top, right, bottom = crop if crop and frames != "photos" else (0, 0, *arena.SIZE)
    assert photo.name == "clip_frame000002.jpg"
    np.testing.assert_allclose(photo.labels[0].parts_xy, PARTS_XY - (left, top))
    errors = decode_image(photo.read()).astype(int) - arena.draw(SCENES[2])[top:bottom, left:right]
    assert np.percentile(abs(errors), 99.5) < 40


@pytest.mark.parametrize("place", ["folder", "server"])
def test_a_video_outside_the_upload_is_not_looked_for(clip, tmp_path, monkeypatch, place):
    labels = save(tmp_path / "upload/labels.slp", clip)
    probes = []
    for module in (sio.io.slp, sio.model.video):
        monkeypatch.setattr(module, "is_file_accessible", probes.append)
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/clip.mp4"
        video = {"backend": {"filename": url if place == "server" else clip.filename}}
        with h5py.File(labels, "r+") as file:
            del file["videos_json"]
            file["videos_json"] = [json.dumps(video | {"source_video": video})]
        with pytest.raises(LabelError, match=r"clip\.mp4' is not there"):
            load_dataset(labels.parent)
        assert not select([server], [], [], 0)[0] and not probes


@pytest.mark.parametrize("name", ["points", "video0/frame_numbers"])
@pytest.mark.parametrize("way", ["link", "storage", "virtual"])
def test_tables_in_other_files_are_refused(package, tmp_path, name, way):
    other = shutil.copyfile(package, tmp_path / "other.slp")
    with h5py.File(package, "r+") as file:
        table = file.pop(name)[:]
        if way == "link":
            file[name] = h5py.ExternalLink(other, name)
        elif way == "storage":
            file.create_dataset(name, data=table, external=tmp_path / "table.bin")
        else:
            layout = h5py.VirtualLayout(table.shape, table.dtype)
            layout[:] = h5py.VirtualSource(other, name, table.shape)
            file.create_virtual_dataset(name, layout)
    with pytest.raises(LabelError, match="points into other files"):
        load_dataset(package)


def test_a_skeletons_pickled_types_are_never_called(package, tmp_path):
    call = [{"py/function": "os.mkdir"}, {"py/tuple": [str(tmp_path / "called")]}]
    with h5py.File(package, "r+") as file:
        metadata = json.loads(file["metadata"].attrs["json"])
        [skeleton] = metadata["skeletons"]
        skeleton["links"].append({"source": 0, "target": 1, "type": {"py/reduce": call}})
        file["metadata"].attrs["json"] = json.dumps(metadata)
    assert load_dataset(package).classes[0].flip_idx == (0, 2, 1, 3)
    assert not (tmp_path / "called").exists()


@pytest.mark.parametrize(
    ("name", "shape"),
    [("pred_points", (10**9,)), ("video0/frame_numbers", (10**9,)), ("video0/video", (2, 10**9))],
)
def test_a_huge_table_is_refused_unless_it_is_not_needed(package, name, shape):
    with h5py.File(package, "r+") as file:
        del file["suggestions_json"]
        file.create_dataset("suggestions_json", (10**9,), "u1", chunks=True)
    assert len(load_dataset(package).photos) == 2
    with h5py.File(package, "r+") as file:
        del file[name]
        file.create_dataset(name, shape, "u1", chunks=True)
    with pytest.raises(LimitError, match="256 MiB"):
        load_dataset(package)


@pytest.mark.parametrize("limit", ["OBJECTS", "PHOTOS", "SKELETON_BYTES", "FRAME_PIXELS"])
def test_a_project_past_a_limit_is_refused(clip, tmp_path, monkeypatch, limit):
    save(tmp_path / "labels.slp", clip.crop(CROP))
    monkeypatch.setattr(sleap_file, f"MAX_{limit}", 1)
    with pytest.raises(LimitError, match=r"labels\.slp"):
        load_dataset(tmp_path / "labels.slp")


@pytest.mark.parametrize("damage", [0, 100, 5000, "frames that share their instances"])
def test_a_damaged_project_is_refused_by_name(package, damage):
    if isinstance(damage, int):
        package.write_bytes(package.read_bytes()[:damage])
    else:
        with h5py.File(package, "r+") as file:
            file["frames"]["instance_id_start"] = 0
    with pytest.raises(LabelError, match=r"labels\.pkg\.slp.*cut off"):
        load_dataset(package.parent)


def test_without_the_extra_the_error_says_how_to_install_it(package, monkeypatch):
    monkeypatch.setitem(sys.modules, "sleap_io", None)
    with pytest.raises(LabelError, match=r"pip install '\.\[sleap\]'"):
        load_dataset(package)
