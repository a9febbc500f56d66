"""Pieces of Python source. Any text that is not `Code` is written as a string literal."""

import inspect
import itertools
import keyword
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from torch import nn
from torch.nn import functional as F

from recaffe.schedule.values import Shape

WIDTH = 100


class Code(str):
    """An expression."""


class Variable(Code):
    """The name that holds a blob, whose shape was `dims` when the net was translated."""

    dims: Shape

    def __new__(cls, name: str, dims: Shape) -> "Variable":
        self = super().__new__(cls, name)
        self.dims = dims
        return self

    @property
    def rank(self) -> int:
        return len(self.dims)

    def size(self, axis: int) -> Code:
        return Code(f"{self}.shape[{axis}]")

    def sizes(self, start: int = 0, end: int | None = None) -> list[Code]:
        return [self.size(axis) for axis in range(self.rank)[start:end]]

    def call(self, method: str, *arguments: Any, **keywords: Any) -> Code:
        return call(f"{self}.{method}", *arguments, **keywords)


def literal(value: Any) -> str:
    if isinstance(value, Code):
        return value
    if isinstance(value, np.ndarray | np.generic):
        return literal(value.tolist())
    if isinstance(value, float):
        return _number(value)
    if isinstance(value, str):
        text = repr(str(value))
        return text if '"' in value else f'"{text[1:-1]}"'
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, tuple):
        return f"({', '.join(map(literal, value))}{',' * (len(value) == 1)})"
    assert value is None or isinstance(value, int), value
    return repr(value)


def _number(value: float) -> str:
    """A prototxt's 0.1 is a float32, and is written as it was there."""
    if not math.isfinite(value):
        return "math.nan" if math.isnan(value) else "-" * (value < 0) + "math.inf"
    with np.errstate(over="ignore"):
        single = np.float32(value)
    return repr(float(str(single)) if float(single) == value else value)


def exact(value: float) -> Code:
    """For a number that is used in float64, where the last digits of its float32 matter."""
    return Code(repr(float(value)))


def call(function: Any, *arguments: Any, **keywords: Any) -> Code:
    """`function` is source, or else of `nn`, `F` or the library, and then defaults are left out."""
    if not isinstance(function, str):
        known = inspect.signature(function).parameters if keywords else {}
        defaults = {name: each.default for name, each in known.items()}
        keywords = {k: each for k, each in keywords.items() if not _is_default(each, defaults, k)}
        homes = (("nn.", nn), ("F.", F))
        prefixes = (text for text, home in homes if vars(home).get(function.__name__) is function)
        function = next(prefixes, "") + function.__name__
    parts = [*map(literal, arguments), *(f"{k}={literal(v)}" for k, v in keywords.items())]
    return Code(f"{function}({', '.join(parts)})")


def _is_default(value: Any, defaults: dict[str, Any], key: str) -> bool:
    default = defaults.get(key, ...)
    return isinstance(default, float | int | str | tuple | None) and literal(default) == literal(
        value
    )


def affine(x: str, scale: float = 1, shift: float = 0) -> Code:
    """x * scale + shift, for an x that needs no brackets."""
    product = x if scale == 1 else f"{x} * {literal(scale)}"
    return Code(
        f"{product} {'-' if shift < 0 else '+'} {literal(abs(shift))}" if shift else product
    )


def bracketed(expression: str) -> str:
    return expression if expression.isidentifier() else f"({expression})"


def first(results: str, count: int) -> Code:
    """The first few of an expression's results."""
    return Code(f"{results}[0]" if count == 1 else f"{results}[:{count}]")


def compact(sizes: Sequence[int]) -> int | tuple[int, ...]:
    """One number if all are equal, as PyTorch's layers allow."""
    return sizes[0] if len(set(sizes)) == 1 else tuple(sizes)


def wrapped(line: str, indent: int) -> list[str]:
    """Broken within its brackets if it is too long. Its strings may hold no bracket or comma."""
    lines = [" " * indent]
    for number, piece in enumerate(_pieces(line, WIDTH - indent - 4)):
        if number and len(lines[-1] + piece.rstrip()) > WIDTH:
            lines.append(" " * (indent + 4))
        lines[-1] += piece
    return [each.rstrip() for each in lines]


def _pieces(text: str, width: int, depth: int = 0) -> list[str]:
    """Cut after its outermost commas in brackets, and again wherever a piece is still too long."""
    depths = list(itertools.accumulate(((c in "([") - (c in ")]") for c in text), initial=depth))
    cuts = [m.end() for m in re.finditer(", (?=.)", text) if depths[m.end()]]
    if len(text) <= width or not cuts:
        return [text]
    outermost = min(depths[cut] for cut in cuts)
    ends = [0, *(cut for cut in cuts if depths[cut] == outermost), len(text)]
    return [p for a, b in itertools.pairwise(ends) for p in _pieces(text[a:b], width, depths[a])]


class Names:
    """Identifiers that are as like the given names as can be, and all different."""

    def __init__(self, reserved: Iterable[str], expected: Iterable[str]) -> None:
        self._taken = {*reserved, *keyword.kwlist}
        #: Names that are fine as they are, and that no other may be turned into.
        self._kept = set(expected)

    def new(self, name: str, fallback: str) -> str:
        letters = unicodedata.normalize("NFKC", str(name))
        stem = "".join(each if f"_{each}".isidentifier() else "_" for each in letters)
        stem = re.sub("^__+", "_", stem) if stem.strip("_") else fallback
        stem = stem if stem.isidentifier() else f"{fallback}_{stem}"
        chosen, number = stem, 1
        while chosen in self._taken or (chosen != name and chosen in self._kept):
            number += 1
            chosen = f"{stem}_{number}"
        self._taken.add(chosen)
        return chosen
