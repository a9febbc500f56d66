"""Prototxts as OpenCV parses them: a field that the schema lacks is set aside, not refused."""

import collections
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from recaffe.errors import Error, printable, warn
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats import text, tokens
from recaffe.formats.definitions import NetDefinition, parse_net
from recaffe.formats.files import open_input
from recaffe.formats.limits import MAX_DEPTH, MAX_TEXT_BYTES

_CLOSERS = {"{": "}", "<": ">"}
_PUNCTUATION = frozenset(["", *"{}<>[]:,;"])


class Extra(NamedTuple):
    """A field of a layer that the schema has no place for."""

    #: Each value that it was given, as text.
    values: tuple[str, ...]
    #: The outermost field around it that the schema lacks, which may be itself.
    unknown: str


#: A layer's extra fields by name. As in OpenCV, the blocks around them do not count.
Extras = dict[str, Extra]


def read_definition(
    source: str | memoryview, types: Collection[str] | None, built_in: Collection[str]
) -> tuple[NetDefinition, list[Extras]]:
    """A net from a path or a buffer, and the extra fields of each of its layers.

    Only `types` are allowed, if given. A layer of none of the `built_in` types may write what it
    likes in any block.
    """
    path = source if isinstance(source, str) else None
    if path is None:
        content = bytes(source)  # type: ignore[arg-type]
    else:
        with open_input(path) as file:
            content = file.read(2**16)
            content += file.read(MAX_TEXT_BYTES) if len(content) == 2**16 else b""
    try:
        definition = parse_net(content, path, types)
        return definition, [{} for _ in definition.param.layer]
    except Error:
        sieve = _Sieve(content[:MAX_TEXT_BYTES], built_in)
        if len(content) > MAX_TEXT_BYTES or not sieve.sift():
            raise
    definition = parse_net(sieve.remaining_text(), path, types)
    extras = [
        sieve.found[layer.name].popleft()
        if layer.type != "Input" and sieve.found[layer.name]
        else {}
        for layer in definition.param.layer
    ]
    left = [sieve.elsewhere, *(each for queue in sieve.found.values() for each in queue)]
    for name in dict.fromkeys(extra.unknown for each in left for extra in each.values()):
        subject = printable(path or "the definition")
        warn(f"{subject}: no schema knows {name!r}, so it is ignored, as in OpenCV.")
    return definition, extras


@dataclass
class _Field:
    name: str
    #: The positions of its tokens.
    span: range = range(0)
    values: list[str] = field(default_factory=list)
    blocks: list[list["_Field"]] = field(default_factory=list)


class _Unreadable(Exception):
    """The syntax itself is broken, which the strict parser has already put into words."""


class _Sieve:
    """Takes the tokens of unknown fields out of a text, and leaves the rest on their lines."""

    def __init__(self, content: bytes, built_in: Collection[str]) -> None:
        self.tokens, self.lines = tokens.tokenize(tokens.decode(content))
        self.tokens += [""] * 2
        self.position, self.built_in = 0, built_in
        self.dropped: set[int] = set()
        #: The extra fields of the layers of each name, in order, and those outside any such layer.
        self.found: dict[str, collections.deque[Extras]] = collections.defaultdict(
            collections.deque
        )
        self.elsewhere: Extras = {}

    def sift(self) -> bool:
        """Whether the text is a net, and something was taken out of it."""
        try:
            fields = self._fields("", 0)
        except (_Unreadable, ValueError):
            return False
        for entry in fields:
            if entry.name not in ("layer", "layers"):
                self._sift([entry], pb.NetParameter.DESCRIPTOR, self.elsewhere)
                continue
            for layer in entry.blocks:
                self._sift_layer(layer, pb.NetParameter.DESCRIPTOR.fields_by_name[entry.name])
        return bool(self.dropped) and any(entry.name in ("layer", "layers") for entry in fields)

    def remaining_text(self) -> str:
        rows: list[list[str]] = [[] for _ in range(self.lines[-1])]
        for position, line in enumerate(self.lines):
            if position not in self.dropped:
                rows[line - 1].append(self.tokens[position])
        return "\n".join(map(" ".join, rows))

    def _sift_layer(self, fields: list[_Field], holder: Any) -> None:
        written = {entry.name: entry.values[0] for entry in fields if entry.values}
        is_input = written.get("type") == "Input"
        extras: Extras = self.elsewhere if is_input else {}
        is_free = holder.name == "layer" and written.get("type") not in self.built_in
        for entry in fields:
            if is_free and entry.name.endswith("_param") and not self._parses(entry):
                self._drop(entry, extras)
            else:
                self._sift([entry], holder.message_type, extras)
        if not is_input:
            self.found[written.get("name", "")].append(extras)

    def _parses(self, entry: _Field) -> bool:
        """Whether a block's values suit the schema, whatever further fields it has."""
        words = " ".join(self.tokens[entry.span.start : entry.span.stop])
        faults = text.parse(words, pb.LayerParameter()).faults
        return all(" has no field " in fault.cause for fault in faults)

    def _sift(self, fields: list[_Field], descriptor: Any, extras: Extras) -> None:
        for entry in fields:
            known = descriptor.fields_by_name.get(entry.name)
            if known is None:
                self._drop(entry, extras)
            elif known.message_type is not None:
                for block in entry.blocks:
                    self._sift(block, known.message_type, extras)

    def _drop(self, entry: _Field, extras: Extras) -> None:
        self.dropped.update(entry.span)
        for leaf in _leaves(entry):
            earlier = extras[leaf.name].values if leaf.name in extras else ()
            extras[leaf.name] = Extra((*earlier, *leaf.values), entry.name)

    def _fields(self, closer: str, depth: int) -> list[_Field]:
        fields = []
        while self.tokens[self.position] != closer:
            start, entry = self.position, _Field(self._take())
            if depth > MAX_DEPTH or not (entry.name.isascii() and entry.name.isidentifier()):
                raise _Unreadable
            if not self._skip(":") and self.tokens[self.position] not in ("[", *_CLOSERS):
                raise _Unreadable
            if self._skip("["):
                while not self._skip("]"):
                    self._read_value(entry, depth)
                    self._skip(",")
            else:
                self._read_value(entry, depth)
            self._skip(",", ";")
            entry.span = range(start, self.position)
            fields.append(entry)
        self.position += 1
        return fields

    def _read_value(self, entry: _Field, depth: int) -> None:
        token = self._take()
        if token in _CLOSERS:
            entry.blocks.append(self._fields(_CLOSERS[token], depth + 1))
        elif token[0] in tokens.QUOTES:
            content = tokens.string_bytes(token)
            while self.tokens[self.position][:1] in tokens.QUOTES:
                content += tokens.string_bytes(self._take())
            entry.values.append(tokens.decode_name(content))
        elif token in _PUNCTUATION or not token.isascii():
            raise _Unreadable
        else:
            entry.values.append(token + self._take() if token == "-" else token)

    def _take(self) -> str:
        if not (token := self.tokens[self.position]):
            raise _Unreadable
        self.position += 1
        return token

    def _skip(self, *choices: str) -> bool:
        found = self.tokens[self.position] in choices
        self.position += found
        return found


def _leaves(entry: _Field) -> Iterator[_Field]:
    """The fields that hold values. An empty block counts as one, so that it is reported."""
    inner = [each for block in entry.blocks for each in block]
    if not inner:
        yield entry
    for each in inner:
        yield from _leaves(each)
