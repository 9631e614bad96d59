"""A folder or a zip as one read-only list of files. Names in a zip are never used as disk paths."""

import os
import posixpath
import re
import struct
import unicodedata
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from partwise.data.images import IMAGE_SUFFIXES
from partwise.errors import ArchiveError, LimitError
from partwise.limits import GIB, MAX_ARCHIVE_ENTRIES, MAX_NESTING, MAX_UNPACKED_BYTES, MIB

# Where labelling tools put the photos that go with a folder of labels.
PHOTO_FOLDER = re.compile(r"images?|imgs?|jpegimages|photos|frames", re.IGNORECASE)

_JUNK = frozenset({"__macosx", "thumbs.db", "desktop.ini"})
_ZIP_ENTRY_BYTES = 256  # more than a zip's directory takes for a file, on average
# The count of entries and the directory's size, in Zip64's end record and in the plain one.
_ZIP_END = re.compile(rb"(?:PK\x06\x06.{28}(.{16}).{8}PK\x06\x07.{16})?PK\x05\x06.{6}(.{6})", re.S)
_ZIP_END_BYTES = 66_000  # those records, and the longest comment
_ZIP_ENCRYPTED, _ZIP_UTF8 = 0x1, 0x800
_READ_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, NotImplementedError)


@dataclass(frozen=True, slots=True)
class File:
    """A file on disk or in a zip. `name` is its path within the dataset, with forward slashes."""

    name: str
    size: int
    place: Path | tuple[zipfile.ZipFile, zipfile.ZipInfo]

    def read(self, count: int | None = None) -> bytes:
        """The first `count` bytes, or all."""
        try:
            if isinstance(self.place, Path):
                with self.place.open("rb") as file:
                    return file.read(count)
            archive, info = self.place
            with archive.open(info) as member:
                # With a count, a zip that understates a size can't unpack to more than it said.
                return member.read(self.size + 1 if count is None else count)
        except _READ_ERRORS as error:
            reason = getattr(error, "strerror", None) or error
            raise ArchiveError(
                f"'{self.name}' can't be read ({reason}). Copy or zip the files again."
            ) from error

    def check_size(self, limit: int) -> None:
        if self.size > limit:
            raise LimitError(f"'{self.name}' is larger than {limit // MIB} MiB. Make it smaller.")

    @property
    def is_photo(self) -> bool:
        return is_photo_name(self.name)


Files = Mapping[str, File]  # by name, in natural order


def suffix_of(name: str) -> str:
    return posixpath.splitext(name)[1].lower()


def is_photo_name(name: str) -> bool:
    return suffix_of(name) in IMAGE_SUFFIXES


def stem_of(name: str) -> str:
    return posixpath.splitext(posixpath.basename(name))[0]


def tidy_path(written: str) -> str:
    """A path from any system with forward slashes, and accents in one Unicode form."""
    printable = written.encode(errors="replace").decode().replace("\0", "")
    return posixpath.normpath(unicodedata.normalize("NFC", printable.strip()).replace("\\", "/"))


def safe_path(written: str) -> str:
    """`written`, tidied and made unable to point out of a folder."""
    return "/".join(step for step in tidy_path(written).split("/") if step not in ("", ".", ".."))


def common_folder(names: Iterable[str]) -> str:
    """The deepest folder that holds all of `names`, with its closing slash, or ""."""
    prefix = os.path.commonprefix(list(names))  # noqa: RUF071
    return prefix[: prefix.rfind("/") + 1]


def list_folder(folder: Path) -> Files:
    return _indexed(_walk(folder, [folder]))


def list_around(label_file: Path) -> tuple[Files, str]:
    """The files among which a label file's photos may be, and the label file's name among them."""
    label_file = Path(os.path.abspath(label_file))  # noqa: PTH100 (a link stays where it is)
    root = folder = label_file.parent
    found = list(_walk(root, [folder]))
    if folder.parent != folder and not any(file.is_photo for file in found):
        root = folder.parent
        with suppress(OSError):
            beside = [path for path in root.iterdir() if _may_hold_photos(path) and path != folder]
            found = list(_walk(root, [folder, *beside]))
    name = safe_path(label_file.relative_to(root).as_posix())
    others = [file for file in found if file.name != name]
    return _indexed([File(name, label_file.stat().st_size, label_file), *others]), name


def list_zip(source: Path | BinaryIO) -> Files:
    """The files of a zip, less the folder that wraps them all. `source` must stay open."""
    try:
        _check_directory(source)
        archive = zipfile.ZipFile(source)
    except _READ_ERRORS as error:
        raise ArchiveError(
            "The file is not a zip, or is cut off. Zip the photos and their labels together."
        ) from error
    _check_count(len(archive.filelist))
    if sum(info.file_size for info in archive.filelist) > MAX_UNPACKED_BYTES:
        raise LimitError(
            f"The zip unpacks to more than {MAX_UNPACKED_BYTES // GIB} GiB. "
            "Use fewer or smaller photos."
        )
    members = []
    for info in archive.filelist:
        name = safe_path(_zip_name(info))
        if name and not info.filename.endswith(("/", "\\")) and not is_junk(name):
            _check_member(name, info)
            members.append((name, info))
    wrapper = common_folder(name for name, _ in members)
    return _indexed(
        File(name.removeprefix(wrapper), info.file_size, (archive, info)) for name, info in members
    )


def _may_hold_photos(path: Path) -> bool:
    is_split = re.fullmatch(r"(train|val|test)\d+", path.name)  # as in COCO's train2017
    return bool(is_split or PHOTO_FOLDER.fullmatch(path.name)) and path.is_dir()


def _walk(root: Path, folders: list[Path]) -> Iterator[File]:
    waiting, seen, count = list(folders), set(), 0
    while waiting:
        folder = waiting.pop()
        if (real := folder.resolve()) in seen:  # links can form a loop
            continue
        seen.add(real)
        inside = folder.relative_to(root).as_posix()
        _check_nesting(inside)
        try:
            entries = list(os.scandir(folder))
        except OSError as error:
            raise ArchiveError(f"The folder '{folder}' can't be read: {error.strerror}.") from error
        _check_count(count := count + len(entries))
        for entry in entries:
            if is_junk(entry.name):
                continue
            if entry.is_dir():
                waiting.append(Path(entry))
            elif entry.is_file():
                yield File(safe_path(f"{inside}/{entry.name}"), entry.stat().st_size, Path(entry))


def _indexed(found: Iterable[File]) -> Files:
    files: dict[str, File] = {}
    for file in sorted(found, key=lambda file: _natural_key(file.name)):
        if files.setdefault(file.name, file) is not file:
            raise ArchiveError(f"Two files are named '{file.name}'. Remove or rename one.")
    return files


def _natural_key(name: str) -> tuple[str, str]:
    """Puts frame2 before frame10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold()), name


def is_junk(name: str) -> bool:
    return any(step.startswith(".") or step in _JUNK for step in name.lower().split("/"))


def _zip_name(info: zipfile.ZipInfo) -> str:
    if not info.flag_bits & _ZIP_UTF8:
        with suppress(UnicodeError):  # macOS writes UTF-8 names without setting the flag
            return info.filename.encode("cp437").decode()
    return info.filename


def _check_member(name: str, info: zipfile.ZipInfo) -> None:
    _check_nesting(posixpath.dirname(name))
    if info.flag_bits & _ZIP_ENCRYPTED:
        raise ArchiveError(f"'{name}' is encrypted. Zip the files without a password.")
    # Python can't bound the memory that the other methods take to unpack.
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ArchiveError(f"'{name}' is packed by an unusual method. Zip it with Deflate.")


def _check_directory(source: Path | BinaryIO) -> None:
    """Refuse by the zip's last record: ZipFile would hold every entry before they were counted."""
    with source.open("rb") if isinstance(source, Path) else nullcontext(source) as file:
        file.seek(max(file.seek(0, os.SEEK_END) - _ZIP_END_BYTES, 0))
        for wide, narrow in _ZIP_END.findall(file.read())[-1:]:
            count, size = struct.unpack("<QQ" if wide else "<HL", wide or narrow)
            _check_count(max(count, size // _ZIP_ENTRY_BYTES))  # the count may be a lie


def _check_count(count: int) -> None:
    if count > MAX_ARCHIVE_ENTRIES:
        raise LimitError(
            f"There are more than {MAX_ARCHIVE_ENTRIES:,} files. "
            "Put only the photos and their labels in one folder or zip."
        )


def _check_nesting(folder: str) -> None:
    if folder.count("/") >= MAX_NESTING:
        raise LimitError(
            f"'{folder[:200]}' is more than {MAX_NESTING} folders deep. Move its files up."
        )
