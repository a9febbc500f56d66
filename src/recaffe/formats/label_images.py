"""Images whose pixels are class numbers, and the lists that pair them with pictures."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from recaffe.errors import Error, printable
from recaffe.formats.images import decode_image, decode_numbers
from recaffe.formats.lists import read_rows

#: A name in quotes, or one with spaces, which then ends at its extension.
_NAME = re.compile(r'"([^"]+)"|(\S.*?\.\w{2,4})(?=\s|$)|(\S+)')


class ListedPair(NamedTuple):
    name: str
    #: The name of an image of labels, or the one label of all pixels.
    labels: str | int
    line: int


def read_pairs(path: Path) -> list[ListedPair]:
    """Lines of a picture and its image of labels."""
    pairs = []
    for number, line in read_rows(path):
        names = _names(line)
        if len(names) != 2:
            raise Error(
                f"{path}:{number}: '{printable(line)}' should name a picture, then a space and "
                "its image of labels"
            )
        pairs.append(ListedPair(names[0], names[1], number))
    return _not_empty(pairs, path)


def read_pictures(path: Path, label: int) -> list[ListedPair]:
    """The first name on each line, with one label for them all."""
    pairs = [ListedPair(_names(line)[0], label, number) for number, line in read_rows(path)]
    return _not_empty(pairs, path)


def _names(line: str) -> list[str]:
    if '"' not in line:
        for fields in (line.split(), line.split("\t")):
            if len(fields) == 2:
                return [field.strip() for field in fields]
    return ["".join(groups) for groups in _NAME.findall(line)]


def _not_empty(pairs: list[ListedPair], path: Path) -> list[ListedPair]:
    if not pairs:
        raise Error(f"the list {path} is empty")
    return pairs


def decode_labels(content: bytes) -> np.ndarray:
    """The class of each pixel, as (1, height, width).

    That is its grey value, or its index in a palette of colours, as in VOC. OpenCV would give the
    colour's brightness, and only the high byte of 16 bits, neither of which is a class.
    """
    if (numbers := decode_numbers(content)) is not None:
        if numbers.dtype.kind == "f" and (numbers != np.floor(numbers)).any():
            raise Error("this image of labels has fractions. Each pixel must be a class number.")
        return numbers
    pixels = decode_image(content)
    if (pixels[1:] != pixels[0]).any():
        raise Error(
            "this image of labels has colours. Each pixel must be a class number: a grey value, "
            "or an index into a palette."
        )
    return pixels[:1]


def resize_labels(labels: np.ndarray, height: int, width: int) -> np.ndarray:
    """OpenCV's nearest-neighbour resize, which takes the pixel under each new pixel's corner."""
    for axis, size in ((1, height), (2, width)):
        old = labels.shape[axis]
        if size != old:
            sources = (np.arange(size) * (1 / (size / old))).astype(np.intp)
            labels = labels.take(sources, axis, mode="clip")
    return labels
