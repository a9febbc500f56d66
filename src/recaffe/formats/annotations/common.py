"""What an annotation file says of one picture, and the boxes that this comes to."""

import math
import re
from pathlib import Path
from typing import NamedTuple

from recaffe.errors import Error
from recaffe.formats import tokens
from recaffe.formats.annotated_datum import Box

_SLACK_PIXELS = 0.5  # tools round what they write


class Marked(NamedTuple):
    """One object."""

    #: Where the file has it, for messages.
    place: str
    label: int
    #: xmin, ymin, xmax and ymax.
    corners: tuple[float, ...]
    difficult: bool = False


class Annotations(NamedTuple):
    objects: list[Marked]
    #: The height and width that the file states.
    size: tuple[float, float] | None = None
    #: Whether the corners are fractions of the picture, not pixels.
    is_relative: bool = False


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise Error(f"cannot read it: {error.strerror}") from None


def as_text(content: bytes) -> str:
    """Without byte-order marks, which joining files also leaves in the middle."""
    return tokens.decode(content).replace("\ufeff", "").rstrip("\0\x1a")


def finite(value: object, what: str, in_pixels: bool = True) -> float:
    """A number, or text for one. Some tools write the decimal comma of their user's language."""
    if value is None:
        raise Error(f"{what} is missing")
    if in_pixels and re.fullmatch(r"[1-9],\d{3}", str(value).strip()):
        raise Error(f"{what} is {str(value).strip()}, whose comma may mark thousands or a fraction")
    try:
        number = float(str(value).replace(",", ".") if "." not in str(value) else str(value))
    except ValueError:
        number = math.nan
    if not abs(number) < 1e9:
        raise Error(f"{what} is {str(value)[:40]!r}, which is not a usable number")
    return number


def stated_size(height: object, width: object) -> tuple[float, float] | None:
    """None unless both are positive: tools that cannot open a picture write 0 or nothing."""
    try:
        size = finite(height, "the height"), finite(width, "the width")
    except Error:
        return None
    return size if min(size) >= 1 else None


def is_true(value: object) -> bool:
    return str(value).strip().lower() in ("1", "1.0", "true", "yes")


def outline(points: list[float]) -> tuple[float, ...]:
    """The corners of the box around x, y, x, y ..."""
    return min(points[::2]), min(points[1::2]), max(points[::2]), max(points[1::2])


def boxes_of(annotations: Annotations, height: int, width: int) -> tuple[list[Box], list[str]]:
    """The boxes in a picture of this size, and remarks on what was odd about them."""
    remarks = []
    rows, columns = annotations.size or (height, width)
    if (rows, columns) != (height, width):
        remarks.append(
            f"it is for a picture {columns:g} wide and {rows:g} high, but this one is {width} by "
            f"{height}; the boxes are scaled to match"
        )
    units = (1, 1) if annotations.is_relative else (columns, rows)
    boxes = []
    for place, label, corners, difficult in annotations.objects:
        x, y, other_x, other_y = (v / unit for v, unit in zip(corners, units * 2, strict=True))
        (left, right), (top, bottom) = sorted((x, other_x)), sorted((y, other_y))
        shown = (
            f"{place}: the box from ({x * columns:g}, {y * rows:g}) to "
            f"({other_x * columns:g}, {other_y * rows:g})"
        )
        picture = f"the picture, which is {columns:g} wide and {rows:g} high"
        if left == right or top == bottom:
            remarks.append(f"{shown} has no area, and is left out")
            continue
        if min(right, bottom) <= 0 or max(left, top) >= 1:
            raise Error(f"{shown} lies outside {picture}")
        if not annotations.is_relative and max(corners) <= 1 and min(rows, columns) > 2:
            raise Error(f"{shown} is within one pixel. Corners are in pixels here, not fractions.")
        if (x, y) != (left, top):
            remarks.append(f"{shown} has its corners the wrong way round; they are swapped")
        if max(max(-left, right - 1) * columns, max(-top, bottom - 1) * rows) > _SLACK_PIXELS:
            remarks.append(f"{shown} reaches outside {picture}; training will clip it")
        boxes.append(Box(label, (left, top, right, bottom), difficult))
    return boxes, remarks
