"""The exception and the warning that users see, and helpers for wording them."""

import os
import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass


class Error(RuntimeError):
    """A fault in a user's files or calls. Raised wherever Caffe would abort the process."""

    __module__ = "caffe"
    #: Whether the message already starts with the layer it concerns.
    located = False


class CaffeWarning(UserWarning):
    """Something that is allowed, but probably not what the user meant."""

    __module__ = "caffe"


@dataclass(frozen=True)
class Place:
    """Where a layer was written."""

    name: str
    type: str
    path: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        layer = f"layer {self.name!r} ({printable(self.type)})"
        if self.path is None:
            return layer if self.line is None else f"line {self.line}: {layer}"
        return f"{self.path}: {layer}" if self.line is None else f"{self.path}:{self.line}: {layer}"

    def error(self, cause: object) -> Error:
        """An error that names this place, then the cause."""
        error = Error(f"{self}: {cause}")
        error.located = True
        return error


def warn(message: str) -> None:
    """Issue a `CaffeWarning`. Python's default filter shows each distinct message once."""
    warnings.warn(message, CaffeWarning, stacklevel=2)


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """` Did you mean 'x'?` for the known word nearest in spelling, or nothing if none is near."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    import difflib

    nearest = difflib.get_close_matches(word.lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""


def shell_word(text: str) -> str:
    """Text as one argument of a command that a hint spells out, for this system's shells."""
    if os.name != "nt":
        import shlex

        return shlex.quote(text)
    if re.fullmatch(r"[\w.:/\\+-]+", text):
        return text
    # Backslashes are special only before a quote, such as the last one.
    return '"' + re.sub(r'(\\*)("|$)', lambda m: m[1] * 2 + m[2] * 2, text) + '"'


def printable(text: str) -> str:
    """Text from a file, with control characters escaped so that it cannot forge a log line."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
