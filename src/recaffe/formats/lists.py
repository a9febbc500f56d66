"""Text files that list images or HDF5 files, as editors and spreadsheets save them."""

import contextlib
import csv
import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from recaffe.errors import Error, printable
from recaffe.formats import tokens

_LINE_END = re.compile(r"\r\n|\r|\n")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_MORE_LABELS = re.compile(r'(.*\.[A-Za-z]\w{1,3}"?)((?:\s+[+-]?\d{1,9})+)', re.ASCII)
_FILE_NAME = re.compile(r".+\.[A-Za-z]\w{1,3}")
_LAST_HEADING = re.compile(
    r"(\w+[ _])?(label|class|category|target|id|width|mask|annotation)s?([ _]\w+)?", re.IGNORECASE
)
_LEGACY_ENCODINGS = ("gb18030", "cp1252", "cp932", "cp949", "cp950", "cp1251")


class ListedImage(NamedTuple):
    name: str
    label: int
    line: int


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The number and the stripped text of each line that is not blank.

    Bytes that are not UTF-8 are kept as `os.fsdecode` keeps them, since they name files.
    """
    try:
        content = path.read_bytes()
    except OSError as error:
        raise Error(f"cannot read the list {path}: {error.strerror}") from None
    if content.startswith(b"\x89HDF"):
        raise Error(f"{path} is an HDF5 file. Name a text file that lists it, one path a line.")
    text = tokens.decode(content)
    if re.search("[\0-\x08]", text):
        raise Error(f"{path} should be a text file that lists other files, but it is binary")
    # Joining files leaves byte-order marks in the middle, and DOS leaves a Ctrl-Z at the end.
    for number, line in enumerate(_LINE_END.split(text.replace("\ufeff", "").rstrip("\x1a")), 1):
        if line := line.strip():
            yield number, line


def read_rows(path: Path) -> list[tuple[int, str]]:
    """`read_lines`, for a list with columns. One from a spreadsheet comes with tabs between its
    cells, and without its quotes and heading."""
    lines = list(read_lines(path))
    for delimiter in ",;\t":
        if lines and delimiter in lines[0][1] and (rows := _table(lines, delimiter)):
            return rows
    return lines


def _table(lines: list[tuple[int, str]], delimiter: str) -> list[tuple[int, str]] | None:
    """A path may hold the delimiter too, so every row must be a name and numbers, or all files."""
    rows = []
    for number, line in lines:
        try:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        except csv.Error:
            return None
        cells = [cell.strip() for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        is_heading = number == lines[0][0] and len(cells) > 1 and _LAST_HEADING.fullmatch(cells[-1])
        if not cells or (is_heading and not _FILE_NAME.fullmatch(cells[0])):
            continue
        has_numbers = all(map(_NUMBER.fullmatch, cells[1:]))
        if len(cells) < 2 or not (has_numbers or all(map(_FILE_NAME.fullmatch, cells))):
            return None
        rows.append((number, cells))
    # In `name 1,200` the comma belongs to the number.
    if delimiter == "," and all(re.search(r"\s\d+$", cells[0]) for _, cells in rows):
        return None
    return [(number, "\t".join(cells)) for number, cells in rows]


def whole_number(word: str) -> int | None:
    """Of 32 bits, which NumPy and spreadsheets may write as 3.0 or 3E+00."""
    number = float(word) if _NUMBER.fullmatch(word) else 0.5
    return int(number) if number.is_integer() and -(2**31) <= number < 2**31 else None


def name_and_counts(line: str, count: int) -> tuple[str, list[int]] | None:
    """A name, which may hold spaces, and then that many whole numbers from 0 up."""
    name, *words = line.rsplit(None, count)
    numbers = [n for n in map(whole_number, words) if n is not None and n >= 0]
    return (_unquoted(name), numbers) if len(numbers) == count and "\t" not in name else None


def read_image_list(path: Path) -> list[ListedImage]:
    """Lines of a name, white space and a whole label. A list with no labels at all gets zeros."""
    images = []
    unlabelled = []
    for number, line in read_rows(path):
        *name, last = line.rsplit(None, 1)
        if name and _NUMBER.fullmatch(last):
            if (label := whole_number(last)) is None:
                raise Error(
                    f"{path}:{number}: the label {last} is not a whole 32-bit number. "
                    "For other targets, use an HDF5Data layer."
                )
            images.append(ListedImage(_unquoted(name[0]), label, number))
        else:
            unlabelled.append(ListedImage(_unquoted(line), 0, number))
    if images and unlabelled:
        text, _, number = unlabelled[0]
        raise Error(
            f"{path}:{number}: '{printable(text)}' does not end in a label, as other lines do. "
            "Write a path, a space and a whole number."
        )
    if not images and not unlabelled:
        raise Error(f"the list {path} is empty")
    return images or unlabelled


def split_labels(
    path: Path, images: list[ListedImage]
) -> tuple[list[ListedImage], list[list[int]]]:
    """The images and each one's labels, in a list that may have several to a line, as for CTC."""
    if not _MORE_LABELS.fullmatch(images[0].name):
        return images, [[image.label] for image in images]
    named, rows = [], []
    for image in images:
        match = _MORE_LABELS.fullmatch(image.name)
        named.append(image._replace(name=_unquoted(match[1])) if match else image)
        rows.append([*map(int, match[2].split() if match else ()), image.label])
        if len(rows[-1]) != len(rows[0]):
            raise Error(
                f"{path}:{image.line}: this line has {len(rows[-1])} label(s), but the first has "
                f"{len(rows[0])}. Pad the shorter ones."
            )
    return named, rows


def read_file_list(path: Path, named_in: str | None = None) -> list[Path]:
    """The files that a list names: one a line, or several with white space between them."""
    listed = ListedFiles(path, named_in=named_in)
    files = []
    for number, line in read_lines(path):
        try:
            files.append(listed.find(_unquoted(line)))
        except Error as error:
            try:
                files += [listed.find(name) for name in line.split()]
            except Error:
                raise Error(f"{path}:{number}: {error}") from None
    if not files:
        raise Error(f"the list {path} is empty")
    return files


class ListedFiles:
    """Finds what a list names: from the working directory, by the list, or by the prototxt."""

    def __init__(self, list_path: Path, root: str = "", named_in: str | None = None) -> None:
        neighbours = [list_path] if named_in is None else [list_path, Path(named_in)]
        folders = [Path.cwd(), *(file.absolute().parent for file in neighbours)]
        self._folders = list(dict.fromkeys(folders))
        self._root = root

    def find(self, name: str) -> Path:
        """The file's absolute path."""
        for spelling in _spellings(name):
            # Caffe puts nothing between the root and the name, so a root may be part of a name.
            for relative in (self._root + spelling, os.path.join(self._root, spelling)):
                for folder in self._folders:
                    if os.path.isfile(folder / relative):
                        return folder / relative
        tried = dict.fromkeys(str(folder / (self._root + name)) for folder in self._folders)
        hint = ""
        if re.search(r"\.\w{3,4}\"?[\s,;|]", name):
            hint = ". A line holds one path; in an image list, then a space and one whole number."
        raise Error(f"there is no file {printable(' or '.join(tried))}{hint}")


def _spellings(name: str) -> Iterator[str]:
    """The name as written, then as it may be on a disk other than the one it was listed from."""
    yield name
    name = name.replace("\\", "/")
    yield name
    if name.isascii():
        return
    yield unicodedata.normalize("NFC", name)
    yield unicodedata.normalize("NFD", name)
    with contextlib.suppress(UnicodeError):  # under a locale that is not UTF-8
        yield os.fsdecode(name.encode("utf-8", "surrogateescape"))
    for encoding in _LEGACY_ENCODINGS:
        with contextlib.suppress(UnicodeError):
            yield name.encode("utf-8", "surrogateescape").decode(encoding)


def _unquoted(name: str) -> str:
    return name[1:-1] if len(name) > 2 and name[0] == name[-1] == '"' else name
