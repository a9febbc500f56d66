"""The text file of WindowData layers. It repeats this, with inclusive pixel coordinates:

# image index
image path
channels
height
width
number of windows
label overlap x1 y1 x2 y2    (for each window)
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from recaffe.errors import Error, printable
from recaffe.formats.lists import read_lines

_WINDOW = np.dtype(
    [("image", "i4"), ("line", "i4"), ("label", "i4"), ("overlap", "f4"), ("box", "i4", 4)]
)
_Value = TypeVar("_Value")


@dataclass(frozen=True)
class WindowFile:
    images: list[str]
    #: Records of `image` (an index into `images`), `line`, `label`, `overlap` and `box`.
    windows: np.ndarray


class _Words:
    """The file as words. Line breaks matter only to a path, which may hold spaces."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lines: Iterator[tuple[int, str]] = read_lines(path)
        self._rest = ""
        self.line = 0

    def at_end(self) -> bool:
        if not self._rest:
            self.line, self._rest = next(self._lines, (self.line, ""))
        return not self._rest

    def take(self, convert: Callable[[str], _Value], what: str) -> _Value:
        if self.at_end():
            raise Error(f"{self._path}:{self.line}: the file ends where {what} should be")
        word, *rest = self._rest.split(None, 1)
        self._rest = rest[0] if rest else ""
        try:
            return convert(word)
        except ValueError:
            raise Error(
                f"{self._path}:{self.line}: expected {what}, but found '{printable(word)}'"
            ) from None

    def take_path(self) -> str:
        """The rest of the line, unless the numbers that come next are on it too."""
        if self.at_end() or all(word.isdecimal() for word in self._rest.split()[1:4]):
            return self.take(str, "an image's path")
        path, self._rest = self._rest, ""
        return path.strip('"')


def read_window_file(path: Path) -> WindowFile:
    words = _Words(path)
    images: list[str] = []
    windows = []
    while not words.at_end():
        words.take(["#"].index, "the '#' that starts an image")
        words.take(_whole, "the image's index")
        images.append(words.take_path())
        for what in ("channels", "height", "width"):
            words.take(_whole, f"the image's {what}")
        of_image = []
        for _ in range(words.take(_whole, "the number of windows")):
            label = words.take(_whole, "a window's label")
            overlap = words.take(float, "a window's overlap")
            box = [words.take(_whole, "a whole coordinate") for _ in range(4)]
            of_image.append((len(images) - 1, words.line, label, overlap, box))
        windows.append(np.array(of_image, _WINDOW))
    if not images:
        raise Error(f"the window file {path} is empty")
    return WindowFile(images, np.concatenate(windows))


def _whole(word: str) -> int:
    value = float(word)
    if not value.is_integer() or abs(value) >= 2**30:
        raise ValueError(word)
    return int(value)
