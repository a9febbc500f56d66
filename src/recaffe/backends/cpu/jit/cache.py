"""Compiled kernels on disk.

A file is a digest followed by object code. It appears whole, by renaming, so processes may race to
write it; one that fails its digest is compiled anew; and if nothing can be written, nothing is.
"""

import contextlib
import functools
import hashlib
import os
from pathlib import Path

from recaffe.backends.cpu.jit.target import Target

_DIGEST_BYTES = 32


def cache_root() -> Path:
    if chosen := os.environ.get("CAFFE_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "recaffe")


@functools.cache
def _source_digest() -> str:
    """Changes with anything that could change the code: the kernels, their language, LLVM."""
    import llvmlite

    package = Path(__file__).parents[1]
    sources = [*package.glob("jit/*.py"), *package.glob("kernels/*.py"), package / "../dropout.py"]
    digest = hashlib.sha256(llvmlite.__version__.encode())
    for path in sorted(sources):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def folder(target: Target) -> Path:
    system = "-".join(target.triple.split("-")[:3:2]).rstrip("0123456789.")
    level = f"{system}-{target.cpu}-{target.width}x{target.registers}"
    return cache_root() / f"{level}-{_source_digest()}"


def _digest(name: str, code: bytes) -> bytes:
    return hashlib.sha256(name.encode() + code).digest()


def load(target: Target, name: str) -> bytes | None:
    try:
        content = (folder(target) / name).read_bytes()
    except OSError:
        return None
    code = content[_DIGEST_BYTES:]
    return code if content[:_DIGEST_BYTES] == _digest(name, code) else None


def store(target: Target, name: str, code: bytes) -> None:
    temporary = folder(target) / f".{name}.{os.urandom(6).hex()}"
    try:
        temporary.parent.mkdir(parents=True, exist_ok=True)
        temporary.write_bytes(_digest(name, code) + code)
        temporary.replace(temporary.with_name(name))
    except OSError:
        with contextlib.suppress(OSError):
            temporary.unlink()
