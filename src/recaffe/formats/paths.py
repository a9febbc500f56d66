"""Telling what a caller gave in a file's place: a path of any type, or the file's contents."""

import os
import re
from typing import Any, TypeAlias

AnyPath: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]

_LONGEST_PATH = 4096
_CONTROL = re.compile(r"[\x00-\x1f]")
# A second line, a field with its value, or a block. `C:\net` and `net_{}.prototxt` have none.
_PROTOTXT = re.compile(
    r"""\S\s*[\r\n]\s*\S|\w\s*:\s*["']|\w:\s+\S|\w\w:[-.\d]|\w\s+\{(?!\w*\})|\{\s*\w+\s*:"""
)
# One line that ends in a suffix. In a prototxt, a quote would follow.
_FILE_NAME = re.compile(r"[^\r\n#]*\.([A-Za-z]{2}\w*|h5)\s*")


def as_path(value: Any) -> Any:
    """A path of any type as a str. Other values are left for the caller to use or refuse."""
    return os.fsdecode(value) if isinstance(value, bytes | os.PathLike) else value


def path_or_contents(value: Any) -> Any:
    """`as_path`, except that a file's contents stay as they are."""
    return value if is_contents(value) else as_path(value)


def is_contents(value: object) -> bool:
    """Whether a str is a prototxt's text, or bytes are any file's. A file that exists wins."""
    if not isinstance(value, str | bytes):
        return False
    if len(value) > _LONGEST_PATH:
        return True
    if os.path.exists(value):
        return False
    text = value if isinstance(value, str) else value.decode("latin-1")
    is_binary = isinstance(value, bytes) and (not value or _CONTROL.search(text.rstrip("\r\n")))
    return bool(is_binary or (_PROTOTXT.search(text) and not _FILE_NAME.fullmatch(text)))
