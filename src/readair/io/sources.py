"""List the files of a directory or a zip archive behind one interface."""

import os
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from pathlib import Path, PurePath, PurePosixPath

from readair.errors import InputError
from readair.io.encoding import get_display_name, read_bytes
from readair.io.size_limits import SizeLimits, SizeValidator

MAX_UNPACKED_BYTES = 1_000_000_000
MAX_TABLE_CELLS = 250_000_000

_ARCHIVE_LIMITS = SizeLimits(MAX_UNPACKED_BYTES, MAX_TABLE_CELLS, hint="Unpack it first.")
_MAX_ZIP_DEPTH = 2  # Some corpora are distributed as a zip of zips.
_HIDDEN_PREFIXES = (".", "~$", "__MACOSX")


@dataclass(frozen=True)
class InputFile:
    """A file on disk, in a zip archive or in memory.

    Attributes:
        name: The name for messages.
        path: The path relative to the input directory or archive, or the whole path of a single file.
        read: A function that returns the content.
        is_empty: Whether a member of a directory or archive has no bytes.
    """

    name: str
    path: PurePosixPath
    read: Callable[[], bytes]
    is_empty: bool = False

    @classmethod
    def from_path(cls, path: Path, root: Path | None = None) -> InputFile:
        """Wrap the file at `path`. `root` is the input directory that contains it, if any."""
        relative_path = path if root is None else path.relative_to(root)
        return cls(
            name=get_display_name(path),
            path=PurePosixPath(relative_path.as_posix()),
            read=partial(read_bytes, path),
            is_empty=root is not None and path.stat().st_size == 0,
        )


def list_input_files(
    source: Path | InputFile, suffixes: Sequence[str], should_skip_directory: Callable[[Path], bool]
) -> tuple[list[InputFile], int]:
    """List the files of a directory or zip archive recursively, including the members of archives in it.

    Hidden files and skipped directories are neither listed nor counted.

    Args:
        source: A directory, a zip archive or a single file.
        suffixes: The lowercase extensions to list, such as `.csv`.
        should_skip_directory: Returns whether to ignore a subdirectory.

    Returns:
        The non-empty files with one of `suffixes`, sorted by path, and the count of the other files.

    Raises:
        InputError: An archive is corrupt, or unpacks to more than `MAX_UNPACKED_BYTES` with the files nested in it.
    """
    if isinstance(source, InputFile):
        files = [source]
    elif source.is_dir():
        files = list(_iter_directory_files(source, should_skip_directory))
    else:
        files = [InputFile(str(source), PurePosixPath(source.name), partial(read_bytes, source))]
    files = list(_expand_archives(files, suffixes, depth=0))
    visible_files = [file for file in files if not is_hidden_path(file.path)]
    selected_files = [file for file in visible_files if file.path.suffix.lower() in suffixes and not file.is_empty]
    return sorted(selected_files, key=lambda file: file.path), len(visible_files) - len(selected_files)


def decompress_gzip(file: InputFile) -> bytes:
    """Return the unpacked content of a gzip file.

    Raises:
        InputError: The file is corrupt, or unpacks to more than `MAX_UNPACKED_BYTES`.
    """
    try:
        return SizeValidator(file.name, _ARCHIVE_LIMITS).decompress_gzip(file.read())
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"the file is not gzip that can be read ({error}).", location=file.name, hint="Download it again."
        ) from None


def is_hidden_path(relative_path: PurePath) -> bool:
    """Return whether any part of a path is a dotfile, an Office lock file or macOS archive metadata."""
    return any(part.startswith(_HIDDEN_PREFIXES) for part in relative_path.parts)


def _iter_directory_files(root: Path, should_skip_directory: Callable[[Path], bool]) -> Iterator[InputFile]:
    """Yield the regular files under `root`, without entering hidden or skipped directories."""
    for directory, subdirectory_names, file_names in os.walk(root):
        subdirectory_names[:] = [
            name
            for name in subdirectory_names
            if not name.startswith(_HIDDEN_PREFIXES) and not should_skip_directory(Path(directory, name))
        ]
        for name in file_names:
            path = Path(directory, name)
            if path.is_file():
                yield InputFile.from_path(path, root)


def _expand_archives(files: Iterable[InputFile], suffixes: Sequence[str], depth: int) -> Iterator[InputFile]:
    """Yield `files`, which are nested in `depth` archives, with each visible zip archive replaced by its members."""
    for file in files:
        if depth == _MAX_ZIP_DEPTH or file.path.suffix.lower() != ".zip" or file.path.name.startswith(_HIDDEN_PREFIXES):
            yield file
            continue
        content = file.read()
        if depth == 0:  # The total of the outermost archive includes the archives in it.
            SizeValidator(file.name, _ARCHIVE_LIMITS, (*suffixes, ".zip")).validate_file(content)
        yield from _expand_archives(_iter_archive_members(file, content), suffixes, depth + 1)


def _iter_archive_members(file: InputFile, content: bytes) -> Iterator[InputFile]:
    """Yield the members of the zip archive `file`, whose bytes are `content`."""
    with convert_zip_errors(file.name):
        archive = zipfile.ZipFile(BytesIO(content))

    def read_member(member: zipfile.ZipInfo) -> bytes:
        """Decompress one member."""
        with convert_zip_errors(file.name):
            return archive.read(member)

    members = [member for member in archive.infolist() if not member.is_dir()]
    for member in members:
        yield InputFile(
            name=f"{file.name}/{member.filename}",
            path=file.path / member.filename.lstrip("/"),
            read=partial(read_member, member),
            is_empty=member.file_size == 0,
        )


@contextmanager
def convert_zip_errors(source_name: str) -> Iterator[None]:
    """Raise `InputError` for a corrupt or encrypted archive."""
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, OSError) as error:
        raise InputError(
            f"the file is not a zip archive that can be read ({error}).",
            location=source_name,
            hint="Download it again.",
        ) from None
