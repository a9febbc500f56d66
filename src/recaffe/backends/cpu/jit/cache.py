"""Compiled kernels on disk, and their cache keys.

A folder is for one target and one version of the package's kernel sources. Within it, a function of
those sources is known by its place in them and its compile-time values, so it loads without being
traced. Any other function is known by a digest of its traced IR.

A file is a digest followed by object code. It appears whole, by renaming, so processes may race to
write it; one that fails its digest is compiled anew. Where the cache cannot be written, new
kernels go to a private temporary folder; and if that fails too, they are not kept.
"""

import contextlib
import functools
import hashlib
import os
import re
import stat
from collections.abc import Callable, Mapping
from numbers import Number
from pathlib import Path
from types import FunctionType
from typing import Any

from recaffe.backends.cpu.jit.sources import sources
from recaffe.backends.cpu.jit.target import Target

_DIGEST_BYTES = 32


def cache_root() -> Path:
    if chosen := os.environ.get("CAFFE_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "recaffe")


def writable_root(target: Target) -> Path | None:
    """Where new kernels go: the `cache_root`, or else a temporary folder, or else nowhere."""
    # An account without a home leaves the tilde as it is.
    if cache_root().parts[:1] != ("~",) and _can_write(folder(target)):
        return cache_root()
    root = _private_root()
    return root if root is not None and _can_write(folder(target, root)) else None


def _can_write(place: Path) -> bool:
    trial = place / f".{os.urandom(6).hex()}"
    try:
        place.mkdir(parents=True, exist_ok=True)
        trial.touch()
        trial.unlink()
    except OSError:
        return False
    return True


def _private_root() -> Path | None:
    """Its files will be run, so no other user may be able to write them or to swap the folder."""
    import tempfile

    try:
        parent = Path(tempfile.gettempdir()).resolve()
        if not hasattr(os, "geteuid"):  # On Windows, only the one in the profile is private.
            own = os.environ.get("LOCALAPPDATA")
            is_private = own and parent.is_relative_to(Path(own).resolve())
            return parent / "recaffe" if is_private else None
        root = parent / f"recaffe-{os.geteuid()}"
        root.mkdir(0o700, exist_ok=True)
        found, above = root.lstat(), parent.stat()
    except OSError:
        return None
    is_ours = stat.S_ISDIR(found.st_mode) and found.st_uid == os.geteuid()
    stays = above.st_uid in (0, os.geteuid()) and (
        above.st_mode & stat.S_ISVTX or not above.st_mode & 0o022
    )
    return root if is_ours and stays and not found.st_mode & 0o077 else None


@functools.cache
def _source_digest() -> str:
    """Changes with anything that could change the code: the kernels, their language, LLVM."""
    import llvmlite

    return hashlib.sha256(f"{llvmlite.__version__} {sources().digest}".encode()).hexdigest()[:16]


def source_key(function: Callable[..., None], fixed: Mapping[str, Any]) -> str | None:
    """A key that takes no tracing, or None unless the `sources` and `fixed` decide all the code.

    A nested function or a lambda may have captured anything, so it has none.
    """
    if not isinstance(function, FunctionType):
        return None
    code, values = function.__code__, tuple(sorted(fixed.items()))
    module = function.__globals__.get("__name__")  # A decorator may have changed `__module__`.
    if module not in sources().modules or "<" in code.co_qualname or not _is_plain(values):
        return None
    place = module, code.co_qualname, code.co_firstlineno
    return content_key(code.co_name, repr((place, values)))


def content_key(label: str, content: str) -> str:
    """A name that suits a file and a symbol. The label is only there for people to read."""
    readable = re.sub("[^A-Za-z0-9]", "_", label[:40])
    return f"{readable}_{hashlib.sha256(content.encode()).hexdigest()[:32]}"


def _is_plain(value: Any) -> bool:
    """Whether its repr says all that a kernel can learn from it."""
    kind = type(value)
    # A NamedTuple's methods are code too.
    if kind.__module__ not in ("builtins", "numpy") and kind.__module__ not in sources().modules:
        return False
    if isinstance(value, tuple):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, str | Number)


def folder(target: Target, root: Path | None = None) -> Path:
    system = "-".join(target.triple.split("-")[:3:2]).rstrip("0123456789.")
    level = f"{system}-{target.cpu}-{target.width}x{target.registers}"
    return (root or cache_root()) / f"{level}-{_source_digest()}"


def _digest(key: str, code: bytes) -> bytes:
    return hashlib.sha256(key.encode() + code).digest()


def load(target: Target, key: str, root: Path | None = None) -> bytes | None:
    try:
        content = (folder(target, root) / key).read_bytes()
    except OSError:
        return None
    code = content[_DIGEST_BYTES:]
    return code if content[:_DIGEST_BYTES] == _digest(key, code) else None


def store(target: Target, key: str, code: bytes, root: Path) -> None:
    temporary = folder(target, root) / f".{key}.{os.urandom(6).hex()}"
    try:
        temporary.write_bytes(_digest(key, code) + code)
        temporary.replace(temporary.with_name(key))
    except OSError:
        with contextlib.suppress(OSError):
            temporary.unlink()
