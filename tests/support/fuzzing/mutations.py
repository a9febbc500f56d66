"""Random changes to bytes, to text, to messages and to JSON."""

import math
import re
from collections.abc import Iterator, Sequence
from random import Random
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

SMALL = [0, 0, 1, 1, 2, 2, 3, 4, 5, 7, 33]
HUGE = [255, 65536, 2**24 + 1, 2**31 - 1, 2**31, 2**32 - 1, 2**63 - 1]
NEGATIVE = [-1, -1, -2, -5, -(2**31)]
FLOATS = [0, 0.5, 1, -1, 2, 1e-30, -1e-3, 1e6, 3e38, -3e38, math.inf, -math.inf, math.nan]
_NAMES = """x x0 x1 y0 y1 c label conv db mean images.txt rows.h5 train.prototxt L1 square
    constant uniform gaussian positive_unitball xavier msra bilinear fixed step exp inv multistep
    poly sigmoid cosine SGD Nesterov AdaGrad RMSProp AdaDelta"""
#: No string that names a file outside the working folder, or a module.
WORDS = [*_NAMES.split(), "", ".", "a/b", "a\nb", "a\0b", "\u5c42", "{0}%s", "n" * 300]
_TOKENS = [*"{}[]<>:,;#\"'\\-\n\u201c\xa0", "0x", "1e", "true", "TEST", "layer", "layers"]


def number(rng: Random) -> int:
    return rng.choice(rng.choice([SMALL, SMALL, HUGE, NEGATIVE]))


def mutate_bytes(rng: Random, content: bytes) -> bytes:
    data = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 5])):
        start = rng.randrange(len(data) + 1)
        end = start + rng.choice([1, 1, 2, 4, 8, 50])
        match rng.randrange(8):
            case 0:
                del data[start:]
            case 1:
                del data[start:end]
            case 2:
                data[start:start] = data[start:end]
            case 3:
                data[start:end] = bytes([rng.choice([0, 0x7F, 0x80, 0xFF])]) * (end - start)
            case 4:
                data[start:end] = rng.randbytes(end - start)
            case _ if start < len(data):
                data[start] ^= 1 << rng.randrange(8)
    return bytes(data)


def mutate_text(rng: Random, text: str) -> bytes:
    """Mostly changes that leave a token of the same sort, so that the text still parses."""
    tokens = re.findall(r'"[^"]*"|[\w.+-]+|\n|\S', text)
    for _ in range(rng.choice([1, 1, 2, 3])):
        values = [i for i, token in enumerate(tokens) if token[0] in '"-0123456789']
        index = rng.randrange(len(tokens))
        match rng.randrange(10):
            case 0:
                del tokens[index]
            case 1:
                tokens.insert(index, rng.choice(_TOKENS))
            case 2:
                tokens[index] = rng.choice(tokens)
            case _:
                index = rng.choice(values)
                if tokens[index][0] == '"':
                    tokens[index] = rng.choice([tokens[i] for i in values if tokens[i][0] == '"'])
                else:
                    tokens[index] = str(number(rng) if rng.random() < 0.8 else rng.choice(FLOATS))
    content = " ".join(tokens).encode(rng.choice(["utf-8"] * 8 + ["utf-8-sig", "utf-16"]))
    return mutate_bytes(rng, content) if rng.random() < 0.2 else content


def mutate_message(rng: Random, message: Message, also: Sequence[str] = ()) -> None:
    """Change one field: of a message that is present, or of one of the sections in `also`."""
    if also and rng.random() < 0.75:
        message = getattr(message, rng.choice(also))
    target = rng.choice([message, *_messages_within(message)])
    fields = [field for field in target.DESCRIPTOR.fields if not _is_absent_section(target, field)]
    _mutate_field(rng, target, rng.choice(fields))


def mutate_json(rng: Random, value: Any) -> Any:
    if isinstance(value, dict | list) and value and rng.random() < 0.9:
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if rng.random() < 0.1:
            del value[key]
        else:
            value[key] = mutate_json(rng, value[key])
        return value
    return rng.choice([None, [], {}, "a", 0.5, math.nan, True, 2**200, number(rng), number(rng)])


def _is_absent_section(message: Message, field: FieldDescriptor) -> bool:
    """Most of a layer's fields are other types' settings, which it would never read."""
    is_section = field.name.endswith("_param") and isinstance(getattr(message, field.name), Message)
    return is_section and not message.HasField(field.name)


def _messages_within(message: Message) -> Iterator[Message]:
    for field, value in message.ListFields():
        if field.message_type:
            for child in [value] if isinstance(value, Message) else value:
                yield child
                yield from _messages_within(child)


def _mutate_field(rng: Random, message: Message, field: FieldDescriptor) -> None:
    current = getattr(message, field.name)
    if rng.random() < 0.08:
        message.ClearField(field.name)
    elif field.message_type:
        child = current if isinstance(current, Message) else current.add()
        _mutate_field(rng, child, rng.choice(child.DESCRIPTOR.fields))
    elif not hasattr(current, "append"):
        setattr(message, field.name, _value(rng, field))
    elif current and rng.random() < 0.6:
        current[rng.randrange(len(current))] = _value(rng, field)
    elif current and rng.random() < 0.4:
        del current[rng.randrange(len(current))]
    else:
        current.extend(_value(rng, field) for _ in range(rng.choice([1, 1, 2, 4])))


def _value(rng: Random, field: FieldDescriptor) -> Any:
    match field.type:
        case field.TYPE_BOOL:
            return rng.random() < 0.5
        case field.TYPE_ENUM:
            return rng.choice(field.enum_type.values).number
        case field.TYPE_FLOAT | field.TYPE_DOUBLE:
            return rng.choice(FLOATS)
        case field.TYPE_STRING:
            return rng.choice(WORDS)
        case field.TYPE_BYTES:
            return rng.randbytes(rng.choice(SMALL))
        case field.TYPE_UINT32:
            return number(rng) % 2**32
        case field.TYPE_INT32:
            return max(min(number(rng), 2**31 - 1), -(2**31))
    return number(rng) % 2**64 if field.type == field.TYPE_UINT64 else number(rng)
