"""Text files with a line for each object, which starts with its class.

In YOLO's, classes count from 0 without a background, and then come the x and y of the centre, the
width and the height, in fractions of the picture. In SSD's own, the label is followed by xmin,
ymin, xmax and ymax in pixels.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from recaffe.errors import Error
from recaffe.formats.annotations.common import (
    Annotations,
    Marked,
    as_text,
    finite,
    outline,
    read_bytes,
)
from recaffe.formats.label_map import Classes
from recaffe.formats.lists import read_lines

_INDEX = re.compile(r"[+-]?\d{1,9}([.,]0*)?|\d(\.\d+)?[eE]\+0\d", re.ASCII)
#: Not what a spreadsheet shows for a formula that failed.
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]).*")
#: What labelImg and CVAT call their lists of classes.
_NAME_FILES = ("classes.txt", "obj.names")


class TextReader:
    """Reads YOLO's lines or SSD's. Without `classes`, YOLO's class k gets the label k + 1."""

    def __init__(self, classes: Classes | None, is_yolo: bool) -> None:
        self._classes, self._is_yolo = classes, is_yolo
        self._names: dict[Path, tuple[Path, list[str]] | None] = {}

    def read(self, path: Path) -> Annotations:
        objects = []
        for number, first, values in _rows(path):
            try:
                corners = self._corners(
                    [finite(v, "a coordinate", not self._is_yolo) for v in values]
                )
                objects.append(Marked(f"line {number}", self._label(first, path), corners))
            except Error as error:
                raise Error(f"line {number}: {error}") from None
        return Annotations(objects, is_relative=self._is_yolo)

    def _corners(self, values: list[float]) -> tuple[float, ...]:
        if self._is_yolo and len(values) >= 6 and len(values) % 2 == 0:
            return outline(values)  # a polygon
        if len(values) not in ((4, 5) if self._is_yolo else (4,)):  # the fifth is a confidence
            raise Error(f"expected a class and four numbers, but found {len(values) + 1} fields")
        if not self._is_yolo:
            return tuple(values)
        x, y, width, height = values[:4]
        if max(width, height) > 2:
            raise Error("YOLO's sizes are fractions of the picture, but these seem to be pixels")
        return x - width / 2, y - height / 2, x + width / 2, y + height / 2

    def _label(self, word: str, path: Path) -> int:
        classes = self._classes
        if not _INDEX.fullmatch(word):
            if classes is None:
                raise Error(f"the class {word[:40]!r} is a name, which needs -label_map_file")
            return classes.named(word)
        index = finite(word, "the class", False)
        if index < 0 or not index.is_integer():
            raise Error(f"the class is {word}, but must be a whole number from 0")
        if classes is None:
            return int(index) + self._is_yolo
        if not self._is_yolo:
            if index not in classes.labels:
                raise Error(f"the label {word} is not in {classes.path}")
            return int(index)
        source, names = self._names_beside(path) or (classes.path, None)
        count = len(classes.of_objects if names is None else names)
        if index >= count:
            raise Error(f"the class is {word}, but those of {source} are 0 to {count - 1}")
        try:
            return classes.named(names[int(index)]) if names else classes.of_objects[int(index)]
        except Error as error:
            raise Error(f"{source} gives class {word} its name, and {error}") from None

    def _names_beside(self, path: Path) -> tuple[Path, list[str]] | None:
        """The tool's own list of classes, which may be in another order than the label map."""
        folder = path.parent
        if folder not in self._names:
            places = (place / name for place in (folder, folder.parent) for name in _NAME_FILES)
            found = next(filter(Path.is_file, places), None)
            names = [name for _, name in read_lines(found)] if found else []
            self._names[folder] = (found, names) if found and names else None
        return self._names[folder]


def are_yolo_files(paths: Iterable[Path]) -> bool:
    """Whether most lines have only fractions. As corners in pixels, those would make no sense."""
    votes = 0
    for path in paths:
        try:
            for _, _, values in _rows(path):
                votes += 1 if all(finite(value, "it", False) < 1.5 for value in values) else -1
        except Error:
            continue  # reported when the file's turn comes
        if abs(votes) > 100:
            break
    return votes >= 0


def _rows(path: Path) -> Iterator[tuple[int, str, list[str]]]:
    """Each line's number, its class and its other fields."""
    text = as_text(read_bytes(path))
    for number, line in enumerate(text.splitlines(), 1):
        words = [word.strip(",;") for word in _COMMENT.sub("", line).replace('"', "").split()]
        if len(words) < 5:
            words = re.split("[\\s;]+" if ";" in line else "[\\s,]+", " ".join(words))
        if words := [word for word in words if word]:
            yield number, words[0], words[1:]
