"""Log lines on stderr in the shape glog gives them, which Caffe's log parsers depend on.

    I0412 09:30:15.123456  4242 solver.py:88] Iteration 100, lr = 0.01

The library is quiet until `enable` is called, or `GLOG_minloglevel` is set to a level that lets
a line through: 0 for everything, 1 for warnings, 2 or more for nothing.
"""

import contextlib
import os
import sys
import threading
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from typing import TextIO

from recaffe.errors import printable

INFO = 0
WARNING = 1
QUIET = 2

# The lowest level that is shown: as set by a call, and if neither a call nor the environment says.
_chosen_level: int | None = None
_default_level = QUIET


def _write_to_stderr(line: str) -> None:
    sys.stderr.write(line + "\n")
    sys.stderr.flush()


_write: Callable[[str], None] = _write_to_stderr
_copies: list[TextIO] = []


def enable(level: int | None = None) -> None:
    """Show lines from `level` up. Without one, show all that `GLOG_minloglevel` does not hide."""
    global _chosen_level, _default_level
    _chosen_level = level
    _default_level = INFO


def enabled(level: int = INFO) -> bool:
    """Whether a line of this level would be shown. Ask before composing a costly one."""
    if _chosen_level is not None:
        return level >= _chosen_level
    setting = os.environ.get("GLOG_minloglevel", "").strip()  # noqa: SIM112 (glog's spelling)
    return level >= (int(setting) if setting.isdecimal() else _default_level)


@contextlib.contextmanager
def shown(level: int | None = None) -> Iterator[None]:
    """`enable`, for the length of a block."""
    global _chosen_level, _default_level
    before = _chosen_level, _default_level
    enable(level)
    try:
        yield
    finally:
        _chosen_level, _default_level = before


@contextlib.contextmanager
def redirected(write: Callable[[str], None]) -> Iterator[None]:
    """Hand each line to `write` for the length of a block, as a progress bar needs."""
    global _write
    before, _write = _write, write
    try:
        yield
    finally:
        _write = before


@contextlib.contextmanager
def copied_to(folder: Path, program: str) -> Iterator[None]:
    """Also write each line to a new file in the folder, for the length of a block."""
    name = f"{program}.log.INFO.{datetime.now():%Y%m%d-%H%M%S}.{os.getpid()}"
    with open(folder / name, "a", encoding="utf-8", buffering=1) as file:
        _copies.append(file)
        try:
            yield
        finally:
            _copies.remove(file)


def info(text: str) -> None:
    """Log one line. Line breaks are escaped, so that a name from a file cannot forge another."""
    if enabled(INFO):
        _emit("I", text)


def warning(text: str) -> None:
    if enabled(WARNING):
        _emit("W", text)


def _emit(letter: str, text: str) -> None:
    caller = sys._getframe(2)
    source = f"{os.path.basename(caller.f_code.co_filename)}:{caller.f_lineno}"
    stamp = f"{letter}{datetime.now():%m%d %H:%M:%S.%f} {threading.get_native_id():5d}"
    line = f"{stamp} {source}] {printable(text)}"
    # A closed terminal or a full disk under the log must not end a run that can still snapshot.
    with contextlib.suppress(OSError):
        _write(line)
    for file in _copies:
        with contextlib.suppress(OSError):
            file.write(line + "\n")
