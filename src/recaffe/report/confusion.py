"""A confusion matrix, as a table or a picture. Rows are true classes, columns predicted ones."""

from collections.abc import Sequence
from xml.etree import ElementTree

import numpy as np

from recaffe.errors import printable

#: In pixels: a cell's side, and about the width of a letter.
_CELL, _LETTER = 30, 8
_LONGEST_NAME = 40


def as_cell(text: str) -> str:
    """Text that a spreadsheet will not take for a formula."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def confusion_rows(counts: np.ndarray, classes: Sequence[str]) -> list[list[str | int]]:
    names = list(map(as_cell, classes))
    rows = zip(names, counts.tolist(), strict=True)
    return [["true \\ predicted", *names], *([name, *row] for name, row in rows)]


def confusion_svg(counts: np.ndarray, classes: Sequence[str]) -> bytes:
    """A cell is as dark as its share of its row."""
    names = [printable(name) for name in classes]
    names = [n if len(n) <= _LONGEST_NAME else f"{n[: _LONGEST_NAME - 1]}…" for n in names]
    widest = max(sum(1 + (ord(letter) >= 0x2E80) for letter in name) for name in names)
    margin, side = _CELL + 10 + _LETTER * widest, _CELL * len(names)
    whole = str(margin + side + 10)
    svg = ElementTree.Element("svg", xmlns="http://www.w3.org/2000/svg", width=whole, height=whole)
    svg.set("style", "font: 12px sans-serif; background: white")

    def add(tag: str, text: str = "", **attributes: object) -> None:
        spelled = {name.replace("_", "-"): str(value) for name, value in attributes.items()}
        ElementTree.SubElement(svg, tag, spelled).text = text

    def write(
        text: str, x: float, y: float, anchor: str, turned: bool = False, **more: str
    ) -> None:
        turn = {"transform": f"rotate(-90 {x} {y})"} if turned else {}
        add("text", text, x=x, y=y, dy="0.35em", text_anchor=anchor, **turn, **more)

    write("predicted", margin + side / 2, _CELL / 2, "middle", font_weight="bold")
    write("true", _CELL / 2, margin + side / 2, "middle", turned=True, font_weight="bold")
    for index, name in enumerate(names):
        centre = margin + _CELL * (index + 0.5)
        write(name, margin - 6, centre, "end")
        write(name, centre, margin - 6, "start", turned=True)
    add("rect", x=margin, y=margin, width=side, height=side, fill="white", stroke="#ccc")
    for row, column in np.argwhere(counts).tolist():
        x, y = margin + _CELL * column, margin + _CELL * row
        depth = 0.1 + 0.9 * counts[row, column] / counts[row].sum()
        colour = "#1f5fa8" if row == column else "#c0392b"
        add("rect", x=x, y=y, width=_CELL, height=_CELL, fill=colour, fill_opacity=f"{depth:.2f}")
        ink = "white" if depth > 0.55 else "black"
        write(str(counts[row, column]), x + _CELL / 2, y + _CELL / 2, "middle", fill=ink)
    return ElementTree.tostring(svg, encoding="utf-8", xml_declaration=True)
