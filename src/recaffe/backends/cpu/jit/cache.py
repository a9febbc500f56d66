"""Compiled kernels on disk, and their cache keys.

A folder is for one target and one version of the package's kernel sources. Within it, a function of
those sources is known by its place in them and its compile-time values, so it loads without being
traced. Any other function is known by a digest of its traced IR.

A file is a digest followed by object code. It appears whole, by renaming, so processes may race to
write it; one that fails its digest is compiled anew; and if nothing can be written, nothing is.
"""

import contextlib
import functools
import hashlib
import os
import re
import sys
from collections.abc import Callable, Mapping
from numbers import Number
from pathlib import Path
from types import FunctionType
from typing import Any

from recaffe.backends.cpu.jit.target import Target

_DIGEST_BYTES = 32
_PACKAGE = Path(__file__).parents[3]
#: All that the package's kernels are traced from.
_SOURCES = (
    "backends/cpu/jit/*.py",
    "backends/cpu/kernels/*.py",
    "schedule/attributes.py",
    "backends/dropout.py",
    "schedule/formula.py",
    "schedule/levels.py",
    "schedule/values.py",
)


def cache_root() -> Path:
    if chosen := os.environ.get("CAFFE_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "recaffe")


@functools.cache
def sources() -> frozenset[str]:
    """The files whose contents name the cache's folder."""
    return frozenset(str(path) for pattern in _SOURCES for path in _PACKAGE.glob(pattern))


@functools.cache
def _source_digest() -> str:
    """Changes with anything that could change the code: the kernels, their language, LLVM."""
    import llvmlite

    digest = hashlib.sha256(llvmlite.__version__.encode())
    for path in sorted(sources()):
        digest.update(Path(path).read_bytes())
    return digest.hexdigest()[:16]


def source_key(function: Callable[..., None], fixed: Mapping[str, Any]) -> str | None:
    """A key that takes no tracing, or None unless the `sources` and `fixed` decide all the code.

    A nested function or a lambda may have captured anything, so it has none.
    """
    if not isinstance(function, FunctionType):
        return None
    code, values = function.__code__, tuple(sorted(fixed.items()))
    if code.co_filename not in sources() or "<" in code.co_qualname or not _is_plain(values):
        return None
    place = function.__module__, code.co_qualname, code.co_firstlineno
    return content_key(code.co_name, repr((place, values)))


def content_key(label: str, content: str) -> str:
    """A name that suits a file and a symbol. The label is only there for people to read."""
    readable = re.sub("[^A-Za-z0-9]", "_", label[:40])
    return f"{readable}_{hashlib.sha256(content.encode()).hexdigest()[:32]}"


def _is_plain(value: Any) -> bool:
    """Whether its repr says all that a kernel can learn from it."""
    kind = type(value)
    if kind.__module__ not in ("builtins", "numpy"):
        # A NamedTuple's methods are code too.
        home = getattr(sys.modules.get(kind.__module__), "__file__", None)
        if home not in sources():
            return False
    if isinstance(value, tuple):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, str | Number)


def folder(target: Target) -> Path:
    system = "-".join(target.triple.split("-")[:3:2]).rstrip("0123456789.")
    level = f"{system}-{target.cpu}-{target.width}x{target.registers}"
    return cache_root() / f"{level}-{_source_digest()}"


def _digest(key: str, code: bytes) -> bytes:
    return hashlib.sha256(key.encode() + code).digest()


def load(target: Target, key: str) -> bytes | None:
    try:
        content = (folder(target) / key).read_bytes()
    except OSError:
        return None
    code = content[_DIGEST_BYTES:]
    return code if content[:_DIGEST_BYTES] == _digest(key, code) else None


def store(target: Target, key: str, code: bytes) -> None:
    temporary = folder(target) / f".{key}.{os.urandom(6).hex()}"
    try:
        temporary.parent.mkdir(parents=True, exist_ok=True)
        temporary.write_bytes(_digest(key, code) + code)
        temporary.replace(temporary.with_name(key))
    except OSError:
        with contextlib.suppress(OSError):
            temporary.unlink()
