"""Finds the photos that a command was given, and saves pictures drawn from them."""

import posixpath
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from PIL import Image

from partwise.arrays import Pixels
from partwise.data.files import File, common_folder, list_folder, list_zip, safe_path, suffix_of
from partwise.drawing import encode_jpeg
from partwise.errors import ArchiveError, OptionError
from partwise.saving import replacing
from partwise.video import VIDEO_SUFFIXES
from partwise_service.cli.local_terminal import check_output, warn

SaveDrawing = Callable[[str, Pixels], None]  # takes the photo's name


def list_photos(paths: Sequence[Path]) -> list[File]:
    """Photos are named from their folder or zip, with its name in front if there are several."""
    photos = []
    for path in paths:
        if not path.exists():
            raise ArchiveError(f"There is no photo, folder, zip or video at '{path}'.")
        if not path.is_dir() and path.suffix.lower() != ".zip":
            photos.append(File(path.as_posix(), path.stat().st_size, path))
            continue
        files = (list_folder(path) if path.is_dir() else list_zip(path)).values()
        if videos := [file.name for file in files if suffix_of(file.name) in VIDEO_SUFFIXES]:
            warn([f"Videos in '{path}', such as '{videos[0]}', were passed over. Give them alone."])
        if not any(file.is_photo for file in files):
            raise ArchiveError(f"There are no photos in '{path}'. Check the path.")
        prefix = f"{path.as_posix()}/" if len(paths) > 1 else ""
        photos += [replace(file, name=prefix + file.name) for file in files if file.is_photo]
    return photos


def drawing_saver(path: Path, photos: Sequence[File], inputs: Sequence[Path]) -> SaveDrawing:
    """Saves to `path` itself if that is named like a picture, and else into it as a folder."""
    if path.suffix.lower() in VIDEO_SUFFIXES:
        raise OptionError(
            f"Photos are not drawn as a video, such as '{path}'. Give --draw a folder."
        )
    if path.suffix.lower() not in (".jpg", ".jpeg", ".png"):
        gallery, root = Gallery(path, "drawn"), common_folder(file.name for file in photos)
        return lambda name, drawn: gallery.save(name.removeprefix(root), drawn)
    if len(photos) > 1:
        raise OptionError(f"'{path}' can't hold {len(photos)} drawings. Give --draw a folder.")
    check_output(path, inputs)

    def save(name: str, drawn: Pixels) -> None:
        with replacing(path) as draft:
            Image.fromarray(drawn).save(draft, quality=90, subsampling=0)

    return save


class Gallery:
    """A folder of drawings. "a/b.png" is saved as "a/b.TAG.jpg", so that no photo is replaced."""

    def __init__(self, folder: Path, tag: str) -> None:
        self._folder, self._tag = folder, tag
        self._taken: set[str] = set()

    def save(self, photo_name: str, drawn: Pixels) -> None:
        # A colon would name a drive on Windows.
        stem = posixpath.splitext(safe_path(photo_name).replace(":", "_"))[0]
        stems = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
        free = next(each for each in stems if each.casefold() not in self._taken)
        self._taken.add(free.casefold())
        path = self._folder / f"{free}.{self._tag}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encode_jpeg(drawn))
