"""A parser of prototxts that keeps lines, and goes on after a fault so as to report them all."""

import functools
import os
from dataclasses import dataclass, field
from typing import TypeAlias

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from google.protobuf.message import Message

from recaffe.errors import did_you_mean, printable, warn
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats import tokens
from recaffe.formats.backslashes import PATH_FIELDS, is_meant_as_typed
from recaffe.formats.faults import MOST_SHOWN, Fault
from recaffe.formats.limits import MAX_DEPTH
from recaffe.formats.missing_types import field_hint, old_type_hint
from recaffe.formats.tokens import QUOTES, show

#: The way to a field of a net or solver: `("layer",)`, or `("test_net_param", 1, "layer")`.
FieldPath: TypeAlias = tuple[str | int, ...]

_CLOSERS = {"{": "}", "<": ">"}
_PUNCTUATION = frozenset(["", *"{}<>[]:,;"])
_BOOLEANS = dict.fromkeys(["true", "True", "t", "1"], True)
_BOOLEANS |= dict.fromkeys(["false", "False", "f", "0"], False)
_RANGES = {
    FieldDescriptor.TYPE_INT32: range(-(2**31), 2**31),
    FieldDescriptor.TYPE_INT64: range(-(2**63), 2**63),
    FieldDescriptor.TYPE_UINT32: range(2**32),
}
_LAYERS = ("LayerParameter", "V1LayerParameter")
#: Single fields that a fork repeats, and the lists that take all entries but the first.
_OVERFLOW = {
    ("TransformationParameter", "resize_param"): "further_resize_param",
    ("SolverParameter", "device_id"): "further_device_id",
}


@dataclass
class Parsed:
    """What parsing found, apart from the message itself."""

    #: For each field of a net or a solver, the line of each of its entries.
    lines: dict[FieldPath, list[int]] = field(default_factory=dict)
    faults: list[Fault] = field(default_factory=list)
    #: Whether the syntax held to the end of the text.
    complete: bool = True


def parse(text: str, message: Message, path: str | None = None) -> Parsed:
    """Fill `message` from `text` as far as possible. `path` is where the text is from."""
    parser = _Parser(text, path)
    try:
        parser.read_fields(message, closer="", opened=0, trail=())
    except _BrokenSyntax as broken:
        parser.parsed.faults.append(Fault(broken.line, broken.cause, parser.layer))
        parser.parsed.complete = False
    return parser.parsed


@dataclass(frozen=True)
class _Field:
    name: str
    type: int
    repeated: bool
    required: bool
    #: An enum's numbers by name.
    choices: dict[str, int]


@functools.cache
def _schema() -> dict[str, dict[str, _Field]]:
    """Each message's fields. Labels come from the serialised schema, whose API does not change."""
    schema = {}
    for message in FileDescriptorProto.FromString(pb.DESCRIPTOR.serialized_pb).message_type:
        fields = {}
        for entry in message.field:
            descriptor = pb.DESCRIPTOR.message_types_by_name[message.name]
            enum = descriptor.fields_by_name[entry.name].enum_type
            fields[entry.name] = _Field(
                entry.name,
                entry.type,
                repeated=entry.label == FieldDescriptorProto.LABEL_REPEATED,
                required=entry.label == FieldDescriptorProto.LABEL_REQUIRED,
                choices={value.name: value.number for value in enum.values} if enum else {},
            )
        schema[message.name] = fields
    return schema


@functools.lru_cache(maxsize=256)
def _unknown_field_hint(message: str, name: str) -> str:
    schema = _schema()
    if hint := field_hint(message, name):
        return hint
    if name in ("layer", "layers") and message != "SolverParameter":
        return " Is a closing brace missing above it?"
    if message == "LayerParameter" and name in schema["V1LayerParameter"]:
        return " It is old syntax, for `layers`; in `layer`, write param { lr_mult decay_mult }."
    if message == "V1LayerParameter" and name in schema["LayerParameter"]:
        return " It needs the current syntax, `layer`: run upgrade_net_proto_text on the rest."
    if message != "LayerParameter" and name in schema["LayerParameter"] and name.endswith("_param"):
        return " It belongs directly in a layer: check the braces above it."
    if message in _LAYERS:
        homes = [
            holder.name
            for holder in pb.DESCRIPTOR.message_types_by_name[message].fields
            if holder.message_type and name in schema[holder.message_type.name]
        ]
        if homes:
            return f" It belongs inside {' or '.join(homes[:3])}."
    return did_you_mean(name, schema[message])


class _BrokenSyntax(Exception):
    """A fault after which the rest of the text cannot be trusted."""

    def __init__(self, line: int, cause: str) -> None:
        self.line = line
        self.cause = cause


class _Parser:
    """Recursive descent. The schema has no cycles, and unknown fields are skipped in a loop."""

    def __init__(self, text: str, path: str | None) -> None:
        self.tokens, self.lines = tokens.tokenize(text)
        self.tokens += [""] * 3  # The end of the file, with room to look past it.
        self.lines += (self.lines[-1:] or [1]) * 3
        self.position = 0
        self.path = path
        self.parsed = Parsed()
        self.layer: Message | None = None

    def read_fields(
        self, message: Message, closer: str, opened: int, trail: FieldPath | None
    ) -> None:
        """Read up to and including `closer`. Lines are recorded if there is a `trail`."""
        kind = message.DESCRIPTOR.name
        fields = _schema()[kind]
        seen: dict[str, int] = {}
        while (name := self.tokens[self.position]) != closer:
            line = self.lines[self.position]
            known = fields.get(_OVERFLOW.get((kind, name), name) if name in seen else name)
            if known is None:
                self._skip_unknown_field(kind, closer, opened)
            else:
                if not known.repeated and name in seen:
                    self._fault(line, f"{name!r} may be given once; it is on line {seen[name]}.")
                seen[name] = line
                self.position += 1
                self._read_field(message, known, trail)
            if self.tokens[self.position] in (",", ";"):
                self.position += 1
        self.position += 1
        for known in _required_fields(kind):
            if known.name not in seen:
                self._fault(opened, f"{kind} needs a value for {known.name!r}.")

    def _read_field(self, message: Message, known: _Field, trail: FieldPath | None) -> None:
        line = self.lines[self.position - 1]
        if self.tokens[self.position] == ":":
            self.position += 1
        elif known.type != FieldDescriptor.TYPE_MESSAGE:
            raise self._unexpected(f"':' after {known.name!r}")
        rest = None if known.repeated else _OVERFLOW.get((message.DESCRIPTOR.name, known.name))
        if self.tokens[self.position] != "[" or not (known.repeated or rest):
            self._read_entry(message, known, trail, line)
            return
        self.position += 1
        while self.tokens[self.position] != "]":
            self._read_entry(message, known, trail, self.lines[self.position])
            known = _schema()[message.DESCRIPTOR.name][rest] if rest else known
            if self.tokens[self.position] == ",":
                self.position += 1
            elif self.tokens[self.position] != "]":
                raise self._unexpected(f"',' or ']' in the list for {known.name!r}")
        self.position += 1

    def _read_entry(
        self, message: Message, known: _Field, trail: FieldPath | None, line: int
    ) -> None:
        if trail is not None:
            lines = self.parsed.lines.setdefault((*trail, known.name), [])
            lines.append(line)
            trail = (*trail, known.name, len(lines) - 1)
        if known.type == FieldDescriptor.TYPE_MESSAGE:
            self._read_message(message, known, trail, line)
            return
        value = self._read_value(known)
        if value is None:
            return
        if known.repeated:
            getattr(message, known.name).append(value)
        else:
            setattr(message, known.name, value)

    def _read_message(
        self, parent: Message, known: _Field, trail: FieldPath | None, line: int
    ) -> None:
        closer = _CLOSERS.get(self.tokens[self.position])
        if closer is None:
            old = known.name == "param" and self.tokens[self.position][:1] in QUOTES
            raise self._unexpected(
                f"'{{' after {known.name!r}", ' Write param { name: "..." }.' if old else ""
            )
        self.position += 1
        child = getattr(parent, known.name)
        if known.repeated:
            child = child.add()
        else:
            child.SetInParent()
        kind = child.DESCRIPTOR.name
        outer_layer = self.layer
        if kind in _LAYERS:
            self.layer = child
        self.read_fields(child, closer, line, trail if kind == "NetParameter" else None)
        self.layer = outer_layer

    def _read_value(self, known: _Field) -> object:
        """The next scalar, or None after noting why it does not suit the field."""
        token, line = self.tokens[self.position], self.lines[self.position]
        is_text = known.type in (FieldDescriptor.TYPE_STRING, FieldDescriptor.TYPE_BYTES)
        if token[:1] in QUOTES:
            if known.name in PATH_FIELDS and is_text and (typed := self._path_as_typed(known)):
                return typed
            content = self._read_strings()
            if known.name in PATH_FIELDS and is_text and os.name == "nt":
                return tokens.decode_path(content)
            if known.type == FieldDescriptor.TYPE_STRING:
                return self._text(content, line)
            if is_text:
                return content
        elif token in _PUNCTUATION or not token.isascii():
            raise self._unexpected(f"a value for {known.name!r}")
        else:
            self.position += 1
            if token == "-" and self.tokens[self.position] not in _PUNCTUATION:
                token += self.tokens[self.position]
                self.position += 1
            value = None if is_text else _convert(token, known)
            if value is not None:
                return value
        self._fault(line, self._wrong_value(token, known))
        return None

    def _path_as_typed(self, known: _Field) -> str | None:
        """Take the next string without its escapes, if that is the path which was meant."""
        token, following = self.tokens[self.position : self.position + 2]
        if "\\" not in token or following[:1] in QUOTES:
            return None
        try:
            typed = tokens.decode_path(tokens.quoted_bytes(token))
        except ValueError:
            return None
        try:
            read = tokens.decode_path(tokens.string_bytes(token))
        except ValueError:
            read = None
        if not is_meant_as_typed(known.name, typed, read, self.path):
            return None
        self.position += 1
        return typed

    def _read_strings(self) -> bytes:
        """Adjacent strings make one."""
        parts = []
        while (token := self.tokens[self.position])[:1] in QUOTES:
            try:
                parts.append(tokens.string_bytes(token))
            except ValueError as error:
                raise _BrokenSyntax(self.lines[self.position], str(error)) from None
            self.position += 1
        return b"".join(parts)

    def _text(self, content: bytes, line: int) -> str:
        text = tokens.decode_name(content)
        if not content.isascii() and text.encode() != content:
            where = f"line {line}" if self.path is None else f"{printable(self.path)}:{line}"
            warn(f"{where}: a string is not UTF-8, and is read as Latin-1: {text!r}.")
        return text

    def _wrong_value(self, token: str, known: _Field) -> str:
        hint = ""
        if "CONVOLUTION" in known.choices and (hint := old_type_hint(token)):
            return f"unknown layer type {show(token)}.{hint}"
        if known.choices:
            wanted = ", ".join(known.choices) if len(known.choices) < 8 else "a name in capitals"
            wanted = f"{wanted}, without quotes" if token[0] in QUOTES else wanted
            if len(self.parsed.faults) < MOST_SHOWN:
                hint = did_you_mean(token.strip("\"'")[:60], known.choices)
            if known.name == "type":
                hint += " Quoted types go with `layer`, and capitals with `layers`."
        elif known.type in _RANGES:
            allowed = _RANGES[known.type]
            wanted = "a whole number"
            if tokens.integer(token) is not None:
                wanted += f" from {allowed.start} to {allowed.stop - 1}"
        elif known.type == FieldDescriptor.TYPE_BOOL:
            wanted = "true or false"
        elif known.type in (FieldDescriptor.TYPE_FLOAT, FieldDescriptor.TYPE_DOUBLE):
            wanted = "a number"
        else:
            wanted = "a string in quotes"
            if known.name == "type" and token in _schema()["V1LayerParameter"]["type"].choices:
                hint = " Quoted types go with `layer`, and capitals with `layers`."
        return f"{known.name!r} takes {wanted}, but got {show(token)}.{hint}"

    def _skip_unknown_field(self, kind: str, closer: str, opened: int) -> None:
        name, line = self.tokens[self.position], self.lines[self.position]
        if not name:
            raise _BrokenSyntax(opened, f"the file ends before the {closer!r} of this block.")
        if not (name.isascii() and name.isidentifier()):
            hint = " Comments start with #." if name == "/" else ""
            hint = " It closes nothing." if name == "}" and not closer else hint
            raise self._unexpected("a field's name", hint)
        many = len(self.parsed.faults) > 100 * MOST_SHOWN
        hint = "" if many else _unknown_field_hint(kind, name[:60])
        self._fault(line, f"{kind} has no field {show(name)}.{hint}")
        self.position += 1
        if self.tokens[self.position] == ":":
            self.position += 1
        elif self.tokens[self.position] not in _CLOSERS:
            raise self._unexpected(f"':' or '{{' after {show(name)}")
        self._skip_value(name, line)

    def _skip_value(self, name: str, line: int) -> None:
        depth = 0
        while True:
            token = self.tokens[self.position]
            if token in ("{", "<", "["):
                depth += 1
                if depth > MAX_DEPTH:
                    raise _BrokenSyntax(line, f"blocks are nested more than {MAX_DEPTH} deep.")
            elif token in ("}", ">", "]", ""):
                if not token or depth == 0:
                    raise self._unexpected(f"the rest of {show(name)} from line {line}")
                depth -= 1
            self.position += 1
            joined = token[0] in QUOTES and self.tokens[self.position][:1] in QUOTES
            if depth == 0 and token != "-" and not joined:
                return

    def _fault(self, line: int, cause: str) -> None:
        self.parsed.faults.append(Fault(line, cause, self.layer))

    def _unexpected(self, wanted: str, hint: str = "") -> _BrokenSyntax:
        found = show(self.tokens[self.position])
        return _BrokenSyntax(
            self.lines[self.position], f"expected {wanted}, but found {found}.{hint}"
        )


@functools.cache
def _required_fields(message: str) -> list[_Field]:
    return [known for known in _schema()[message].values() if known.required]


def _convert(token: str, known: _Field) -> int | float | None:
    """An unquoted token as the field's type, or None if it is not one."""
    if known.type == FieldDescriptor.TYPE_BOOL:
        return _BOOLEANS.get(token)
    if known.type in (FieldDescriptor.TYPE_FLOAT, FieldDescriptor.TYPE_DOUBLE):
        return tokens.real(token)
    if token in known.choices:
        return known.choices[token]
    number = tokens.integer(token)
    allowed = known.choices.values() if known.choices else _RANGES[known.type]
    return number if number is not None and number in allowed else None
