"""Command lines as gflags reads them.

A flag has one or two dashes, and its value follows `=` or a space. A switch is `-name`, `-noname`
or `-name=false`. Flags and positional arguments may be mixed, and `--` ends the flags. argparse
cannot be made to agree: it takes prefixes of single-dash flags and refuses values like `-1,3`.
"""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from recaffe.errors import Error, did_you_mean

Namespace = SimpleNamespace

_TRUTH = dict.fromkeys(("true", "t", "yes", "y", "1"), True)
_TRUTH |= dict.fromkeys(("false", "f", "no", "n", "0"), False)


class UsageError(Error):
    """A command line that cannot be run as it stands."""


@dataclass(frozen=True)
class Flag:
    """A named option. It is a switch if `default` is a bool.

    `type` converts the text, and may raise ValueError; it defaults to the type of `default`, or
    str. Of a flag given twice the last counts, unless it is `repeated`: then its value is a list.
    """

    name: str
    help: str
    default: Any = None
    type: Callable[[str], Any] | None = None
    choices: Sequence[str] = ()
    required: bool = False
    repeated: bool = False
    minimum: int | None = None
    #: What the help calls the value.
    metavar: str = ""

    @property
    def is_switch(self) -> bool:
        return isinstance(self.default, bool) or self.type is bool

    def convert(self, text: str) -> Any:
        if self.is_switch:
            if text.lower() not in _TRUTH:
                raise UsageError(f"-{self.name} must be true or false, not {text!r}.")
            return _TRUTH[text.lower()]
        if self.choices and text not in self.choices:
            raise UsageError(
                f"-{self.name} must be one of {', '.join(self.choices)}, not {text!r}."
            )
        is_number = isinstance(self.default, int | float)
        convert = self.type or (type(self.default) if is_number else str)
        value = _converted(f"-{self.name}", convert, text)
        if self.minimum is not None and value < self.minimum:
            raise UsageError(f"-{self.name} must be at least {self.minimum}, not {value}.")
        return value


@dataclass(frozen=True)
class Argument:
    """A positional argument. One that is `repeated` comes last, and collects the rest in a list."""

    name: str
    help: str
    type: Callable[[str], Any] = str
    optional: bool = False
    repeated: bool = False
    #: Whether it takes flags too. The command's own then come before its first argument.
    verbatim: bool = False


def _converted(label: str, convert: Callable[[str], Any], text: str) -> Any:
    try:
        return convert(text)
    except ValueError as error:
        kinds: dict[object, str] = {int: "a whole number", float: "a number"}
        if convert in kinds:
            raise UsageError(f"{label} must be {kinds[convert]}, not {text!r}.") from None
        raise UsageError(f"{label} cannot be {text!r}: {error}") from None


def flag_name(word: str) -> str | None:
    """The name in `-name`, `--name` or `-name=value`; None if the word is not a flag."""
    name = word.removeprefix("-").removeprefix("-").partition("=")[0]
    if not word.startswith("-") or not name[:1].isalpha():
        return None
    return name.replace("-", "_")


def parse(words: Sequence[str], flags: Sequence[Flag], arguments: Sequence[Argument]) -> Namespace:
    """Read the words that follow the command's name."""
    given, positional = read_flags(mark_verbatim(words, flags, arguments), flags)
    values = {}
    for flag in flags:
        if flag.required and given.get(flag.name, "") == "":
            raise UsageError(f"-{flag.name} is required: {flag.help}.")
        values[flag.name] = given.get(flag.name, [] if flag.repeated else flag.default)
    return Namespace(**values, **_match_arguments(positional, arguments))


def mark_verbatim(
    words: Sequence[str], flags: Sequence[Flag], arguments: Sequence[Argument]
) -> list[str]:
    """With `--` before the first positional word, if the words after it are not to be flags."""
    if any(argument.verbatim for argument in arguments):
        for position, word in enumerate(words):
            if word == "--":
                break
            with contextlib.suppress(UsageError):
                if read_flags(words[: position + 1], flags)[1]:
                    return [*words[:position], "--", *words[position:]]
    return list(words)


def read_flags(words: Sequence[str], flags: Sequence[Flag]) -> tuple[dict[str, Any], list[str]]:
    """The values of the flags that were given, and the words that are left."""
    known = {flag.name: flag for flag in flags}
    given: dict[str, Any] = {}
    positional: list[str] = []
    remaining = iter(words)
    for word in remaining:
        name = flag_name(word)
        if word == "--":
            positional.extend(remaining)
        elif name is None:
            positional.append(word)
        elif name in known:
            flag = known[name]
            if "=" in word:
                text: str | None = word.partition("=")[2]
            else:
                text = "true" if flag.is_switch else next(remaining, None)
            if text is None:
                raise UsageError(f"-{name} needs a value: {flag.help}.")
            value = flag.convert(text)
            given[name] = [*given.get(name, []), value] if flag.repeated else value
        else:
            negated = known.get(name.removeprefix("no").removeprefix("_"))
            if negated is None or not negated.is_switch or "=" in word:
                hint = did_you_mean(f"-{name}", (f"-{known_name}" for known_name in known))
                raise UsageError(f"Unknown flag {word.partition('=')[0]!r}.{hint}")
            given[negated.name] = False
    return given, positional


def _match_arguments(words: list[str], arguments: Sequence[Argument]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for argument in arguments:
        label = argument.name.upper()
        if not words and not argument.optional:
            raise UsageError(f"{label} is missing: {argument.help}.")
        count = len(words) if argument.repeated else 1
        taken = [_converted(label, argument.type, word) for word in words[:count]]
        words = words[count:]
        values[argument.name] = taken if argument.repeated else next(iter(taken), None)
    if words:
        raise UsageError(f"Unexpected argument {words[0]!r}.")
    return values
