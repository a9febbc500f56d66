"""Finding and opening the files users name, and writing ours whole or not at all."""

import contextlib
import io
import os
import re
import secrets
import shutil
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, TypeAlias

from recaffe.errors import Error, did_you_mean, printable
from recaffe.formats.backslashes import escape_hint, retyped

PathLike: TypeAlias = str | os.PathLike[str]
Buffer: TypeAlias = bytes | bytearray | memoryview

_PARTIAL = re.compile(r"\..*\.(\d{1,9})-[0-9a-f]{8}\.partial")
_PAUSES = (0.01, 0.05, 0.2, 0.5, 1.0, 2.0)


def resolve(name: PathLike, named_in: PathLike | None = None) -> Path:
    """The existing file or folder `name`: from the working directory, else beside `named_in`."""
    if not os.fspath(name):
        raise Error("the path is empty. Name a file.")
    candidates = [Path(name)]
    if named_in is not None:
        candidates.append(Path(named_in).parent / name)
    for candidate in [*candidates, *(Path(retyped(str(path))) for path in candidates)]:
        if os.path.exists(candidate):
            return candidate
    raise _not_found(candidates, named_in)


def _not_found(candidates: list[Path], named_in: PathLike | None) -> Error:
    wanted = candidates[0]
    tried = dict.fromkeys(printable(os.path.abspath(candidate)) for candidate in candidates)
    where = "" if wanted.is_absolute() else f" Tried {' and '.join(tried)}."
    neighbours = []
    for candidate in candidates:
        with contextlib.suppress(OSError, ValueError):
            neighbours += os.listdir(candidate.parent)[:1000]
    hint = did_you_mean(wanted.name, neighbours)
    if named_in is not None and wanted.name and os.path.exists(Path(named_in).parent / wanted.name):
        hint = (
            f" There is a {wanted.name!r} beside {printable(str(named_in))}: run from the folder "
            "that the path is relative to, or shorten the path."
        )
    hint = escape_hint(str(wanted)) or hint
    return Error(f"{printable(str(wanted))}: no such file or folder.{where}{hint}")


@contextlib.contextmanager
def open_input(path: PathLike) -> Iterator[BinaryIO]:
    """Open a file for reading. Failures of the system, then or later, become an `Error`."""
    if not isinstance(path, str | os.PathLike):
        raise Error(f"expected the path of a file, but got {type(path).__name__}.")
    found = resolve(path)
    if found.is_dir():
        raise Error(f"{printable(str(path))} is a folder, not a file.")
    try:
        with open(found, "rb") as file:
            yield file
    except OSError as error:
        raise Error(f"cannot read {printable(str(path))}: {error.strerror or error}.") from error


@contextlib.contextmanager
def open_seekable(source: PathLike | Buffer) -> Iterator[tuple[BinaryIO, str]]:
    """A file, a pipe or a buffer as a stream that can seek, with its name for messages."""
    if isinstance(source, bytes | bytearray | memoryview):
        yield io.BytesIO(source), "the buffer"
        return
    with open_input(source) as file:
        yield (file if file.seekable() else io.BytesIO(file.read())), printable(str(source))


@contextlib.contextmanager
def atomic_file(path: PathLike) -> Iterator[Path]:
    """Give a temporary path to write, which replaces `path` if the block ends without an error.

    A kill or a full disk leaves an earlier file of that name as it was.
    """
    with _reporting_failures(path):
        if os.path.isdir(path):
            raise Error(f"cannot write {printable(str(path))}: it is a folder. Name a file.")
        if os.path.exists(path) and not os.path.isfile(path):
            yield Path(path)  # A device or a pipe must be written to, not replaced.
            return
        with _staged(path) as temporary:
            temporary.touch(exist_ok=False)
            yield temporary
            _flush_file(temporary)
            if os.path.exists(path):
                with contextlib.suppress(OSError):  # Not every file system has modes.
                    shutil.copymode(path, temporary)


@contextlib.contextmanager
def atomic_directory(path: PathLike) -> Iterator[Path]:
    """Give an empty temporary folder, which becomes `path` if the block ends without an error.

    `path` must not exist, or be an empty folder.
    """
    with _reporting_failures(path):
        if os.path.exists(path) and not (os.path.isdir(path) and not os.listdir(path)):
            raise Error(f"{printable(str(path))} already exists. Remove it or choose another name.")
        with _staged(path) as temporary:
            temporary.mkdir()
            yield temporary
            for entry in temporary.rglob("*"):
                if entry.is_file():
                    _flush_file(entry)
            _flush_folder(temporary)
            if os.path.isdir(path):
                os.rmdir(os.path.realpath(path))


@contextlib.contextmanager
def _reporting_failures(path: PathLike) -> Iterator[None]:
    if not isinstance(path, str | os.PathLike) or not os.fspath(path) or "\0" in os.fspath(path):
        raise Error(f"cannot write {path!r}: that is not a path.")
    try:
        yield
    except OSError as error:
        cause = f"{error.strerror or error}.{escape_hint(str(path))}"
        raise Error(f"cannot write {printable(str(path))}: {cause}") from error


@contextlib.contextmanager
def _staged(path: PathLike) -> Iterator[Path]:
    """A hidden name beside `path`; what is made there is moved to `path`, or removed."""
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        cause = (
            f"the folder {printable(str(target.parent))} does not exist.{escape_hint(str(path))}"
        )
        raise Error(f"cannot write {printable(str(path))}: {cause}")
    prefix = f".{target.name[:50]}."
    _remove_abandoned(target.parent, prefix)
    temporary = target.with_name(f"{prefix}{os.getpid()}-{secrets.token_hex(4)}.partial")
    try:
        yield temporary
        _replace(temporary, target)
        _flush_folder(target.parent)
    finally:
        _remove(temporary)


def _replace(source: Path, target: Path) -> None:
    """Windows refuses while a program has either open, as virus scanners briefly do."""
    for pause in _PAUSES if os.name == "nt" else ():
        with contextlib.suppress(PermissionError):
            return os.replace(source, target)
        time.sleep(pause)
    return os.replace(source, target)


def _remove_abandoned(folder: Path, prefix: str) -> None:
    """Remove what killed processes left of their attempts at the same file."""
    with contextlib.suppress(OSError):
        for name in os.listdir(folder):
            match = _PARTIAL.fullmatch(name) if name.startswith(prefix) else None
            if match and _has_ended(int(match[1])):
                _remove(folder / name)


def _has_ended(process: int) -> bool:
    if sys.platform == "win32":
        import _winapi

        try:
            handle = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, process)
        except OSError as error:
            return not isinstance(error, PermissionError)
        try:
            return _winapi.WaitForSingleObject(handle, 0) == _winapi.WAIT_OBJECT_0
        finally:
            _winapi.CloseHandle(handle)
    try:
        os.kill(process, 0)  # Signal 0 only asks whether the process exists.
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


def _remove(path: Path) -> None:
    with contextlib.suppress(OSError):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


def _flush_file(path: Path) -> None:
    with open(path, "rb+") as file:
        os.fsync(file.fileno())


def _flush_folder(path: Path) -> None:
    with contextlib.suppress(OSError):  # Windows and some file systems cannot.
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
